/* A 5 x 5 integer convolution: 25 loop-invariant weights compete with the row pointers. */
#include <stdio.h>

enum { SIDE = 96, REACH = 5 };
static int image[SIDE][SIDE], result[SIDE][SIDE];

__attribute__((noinline)) void convolve(int (*restrict out)[SIDE], int (*in)[SIDE], int (*weights)[REACH]) {
    for (int y = 0; y + REACH <= SIDE; y++)
        for (int x = 0; x + REACH <= SIDE; x++) {
            int sum = 0;
            for (int v = 0; v < REACH; v++)
                for (int u = 0; u < REACH; u++) sum += in[y + v][x + u] * weights[v][u];
            out[y][x] = sum >> 7;
        }
}

int main(void) {
    int weights[REACH][REACH];
    for (int i = 0; i < REACH * REACH; i++) weights[i / REACH][i % REACH] = i * 7 % 11;
    for (int i = 0; i < SIDE * SIDE; i++) image[i / SIDE][i % SIDE] = i * i % 251;
    convolve(result, image, weights);
    convolve(image, result, weights);
    printf("%d %d\n", image[3][4], image[SIDE / 2][SIDE / 2]);
}
