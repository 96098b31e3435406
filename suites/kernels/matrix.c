/* A matrix product in 4 x 4 tiles: pressure on the floating-point registers, in a loop nest. */
#include <stdio.h>

enum { N = 64, TILE = 4 };
static double a[N][N], b[N][N], c[N][N];

__attribute__((noinline)) static void multiply(void) {
    for (int i = 0; i < N; i += TILE)
        for (int j = 0; j < N; j += TILE) {
            double sum[TILE][TILE] = {0};
            for (int k = 0; k < N; k++)
                for (int y = 0; y < TILE; y++)
                    for (int x = 0; x < TILE; x++) sum[y][x] += a[i + y][k] * b[k][j + x];
            for (int y = 0; y < TILE; y++)
                for (int x = 0; x < TILE; x++) c[i + y][j + x] += sum[y][x];
        }
}

int main(void) {
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++) a[i][j] = (i * 3 + j) % 7, b[i][j] = (i + j * 5) % 11 - 5;
    for (int pass = 0; pass < 3; pass++) multiply();
    printf("%.0f %.0f\n", c[1][2], c[N - 1][N - 1]);
}
