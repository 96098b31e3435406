// A loop with more constants and field addresses than could stay live through it.

#include <stdlib.h>

static int asked, cells[9 * 300];
static unsigned long sum;

__attribute__((noinline)) int is_due(void) { return asked++ % 3 != 0; }
__attribute__((noinline)) void note(int *cell, long constant, const char *text) {
  ++*cell;
  sum += (unsigned long)constant + (unsigned long)atoi(text);
}

#define STEP(n) if (is_due()) note(base + 9 * n, 70001L * n, #n);
#define TEN(n) STEP(n##0) STEP(n##1) STEP(n##2) STEP(n##3) STEP(n##4) STEP(n##5) STEP(n##6) STEP(n##7) STEP(n##8) STEP(n##9)
#define HUNDRED(n) TEN(n##0) TEN(n##1) TEN(n##2) TEN(n##3) TEN(n##4) TEN(n##5) TEN(n##6) TEN(n##7) TEN(n##8) TEN(n##9)

__attribute__((noinline)) void run(int *base, int rounds) {
  while (rounds--) {
    HUNDRED(1) HUNDRED(2)
  }
}

int main(void) {
  run(cells, 3);
  // 200 steps leave a remainder of 2, so over three rounds each step is skipped once.
  unsigned long expected = 0;
  for (int n = 100; n < 300; n++) {
    if (cells[9 * n] != 2) return 1;
    expected += 2 * 70002UL * n;
  }
  return sum != expected;
}
