/* Three kinds of work for a register allocator: many live values, values that cross calls, and floats. */
#include <stdint.h>
#include <stdio.h>

#define SEPARATE __attribute__((noinline))

SEPARATE uint32_t mix(const uint32_t seed[16], int rounds) {
    uint32_t x[16], sum = 0;
    for (int i = 0; i < 16; i++) x[i] = seed[i];
    while (rounds--) {
#pragma unroll
        for (int i = 0; i < 16; i++) {
            x[i] += x[(i + 5) % 16] ^ seed[i];
            x[i] = x[i] << 7 | x[i] >> 25;
        }
    }
    for (int i = 0; i < 16; i++) sum ^= x[i];
    return sum;
}

SEPARATE long queens(int size, unsigned columns, unsigned left, unsigned right) {
    unsigned all = (1u << size) - 1;
    if (columns == all) return 1;
    long count = 0;
    for (unsigned open = all & ~(columns | left | right); open; open &= open - 1) {
        unsigned bit = open & -open;
        count += queens(size, columns | bit, (left | bit) << 1, (right | bit) >> 1);
    }
    return count;
}

SEPARATE int escape_time(double re, double im) {
    double x = 0, y = 0;
    int steps = 0;
    for (; steps < 30 && x * x + y * y < 4; steps++) {
        double next = x * x - y * y + re;
        y = 2 * x * y + im;
        x = next;
    }
    return steps;
}

int main(void) {
    static const uint32_t seed[16] = {3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3};
    for (int row = -6; row <= 6; row++) {
        for (int column = -40; column <= 14; column++) putchar("  .:-=+*%@#"[escape_time(column / 20.0, row / 5.5) / 3]);
        putchar('\n');
    }
    printf("8 queens: %ld solutions\nmix: %08x\n", queens(8, 0, 0, 0), mix(seed, 1000));
}
