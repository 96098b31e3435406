// A loop, a switch and an early exit that each span more than the 1 MiB reach of `j`.
#include <stdio.h>
#define PADDING() __asm__ volatile(".fill 270000, 4, 0x00000013")

__attribute__((noinline)) long walk(long count, long seed) {
    long sum = 0;
    for (long i = 0; i < count; i++) {
        if (seed < 0) return -1;
        switch ((seed + i) % 6) {
        case 0: sum += 3; break;
        case 1: PADDING(); sum *= 5; break;
        case 2: sum ^= i; break;
        case 3: printf("%ld\n", sum); break;
        case 4: sum -= seed; continue;
        }
        sum++;
    }
    return sum;
}

int main(void) {
    volatile long count = 13;
    printf("%ld\n", walk(count, count - 12));
    printf("%ld\n", walk(count, -count));
}
