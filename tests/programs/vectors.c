// Generic vectors, which become scalars.
#include <assert.h>
#include <string.h>

typedef int ints __attribute__((vector_size(16)));
typedef float floats __attribute__((vector_size(16)));
typedef unsigned char bytes __attribute__((vector_size(16)));
typedef double doubles __attribute__((vector_size(32)));
#define HIDE(x) ({ volatile __typeof__(x) hidden = (x); hidden; })
#define SAME(a, ...) ({ __typeof__(a) left = (a), right = {__VA_ARGS__}; !memcmp(&left, &right, sizeof left); })

ints initialised = {1, -2, 3, -4};

__attribute__((noinline)) doubles scale(doubles v, double by) { return v * by + 1; }

int main(void) {
  ints a = HIDE(initialised), b = a * a;
  assert(SAME(b + (a >> 1), 1, 3, 10, 14) && SAME(b / a, 1, -2, 3, -4) && SAME(a < 0, 0, -1, 0, -1));
  assert(SAME(__builtin_shufflevector(a, b, 7, 0, 5, 2), 16, 1, 4, 3));
  assert(a[HIDE(3)] == -4 && ((bytes)a)[HIDE(4)] == 0xfe);
  a[HIDE(1)] = 20;
  assert(SAME(a, 1, 20, 3, -4) && __builtin_reduce_max(a) == 20 && SAME(__builtin_elementwise_abs(a), 1, 20, 3, 4));
  floats halves = __builtin_convertvector(a, floats) / 2;
  assert(SAME(halves, 0.5, 10, 1.5, -2) && SAME(halves > 1, 0, -1, -1, 0));
  assert(SAME(scale(__builtin_convertvector(halves, doubles), 4), 3, 41, 7, -7));
}
