// Labels as addresses: marked where nothing jumps to them, as differences, and as the target of assembly.
#include <stdint.h>
#define NI __attribute__((noinline))
#define HERE ({ __label__ here; here: (uintptr_t)&&here; })
volatile int step;
NI int marks(void) {
    uintptr_t first = HERE;
    step++;
    uintptr_t second = HERE;
    return first - (uintptr_t)marks < 256 && second > first && second - first < 256;
}
NI int by_difference(int which) {
    static const int offsets[] = {&&zero - &&zero, &&one - &&zero, &&two - &&zero};
    int sum = 0;
    goto *(&&zero + offsets[which]);
zero: sum += 100;
one: sum += 10;
two: return sum + 1;
}
NI long from_assembly(long a, long b) {
    long result = a * b;
    if (step < 0) goto out;
    result = a - b;
    __asm__ goto("jr %0" : : "r"(&&out) : : out);
    result = 0;
out: return result + a;
}
int main(void) {
    return !marks() || by_difference(step - 1) != 111 || by_difference(step + 1) != 1 || from_assembly(7, step) != 13;
}
