/* The ChaCha20 block function: sixteen words live through a straight-line loop body. */
#include <stdint.h>
#include <stdio.h>

#define ROTATE(x, n) ((x) << (n) | (x) >> (32 - (n)))
#define STEP(a, b, c, n) (x[a] += x[b], x[c] = ROTATE(x[c] ^ x[a], n))
#define QUARTER(a, b, c, d) (STEP(a, b, d, 16), STEP(c, d, b, 12), STEP(a, b, d, 8), STEP(c, d, b, 7))

__attribute__((noinline)) static void mix(uint32_t state[16]) {
    uint32_t x[16];
    for (int i = 0; i < 16; i++) x[i] = state[i];
    for (int round = 0; round < 10; round++) {
        QUARTER(0, 4, 8, 12), QUARTER(1, 5, 9, 13), QUARTER(2, 6, 10, 14), QUARTER(3, 7, 11, 15);
        QUARTER(0, 5, 10, 15), QUARTER(1, 6, 11, 12), QUARTER(2, 7, 8, 13), QUARTER(3, 4, 9, 14);
    }
    for (int i = 0; i < 16; i++) state[i] += x[i];
}

int main(void) {
    uint32_t state[16] = {1, 2, 3, 4};
    for (int block = 0; block < 1000; block++) mix(state);
    printf("%08x %08x\n", state[0], state[15]);
}
