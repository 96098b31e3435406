#include <assert.h>

long countdown(long), gcd(long, long);
double choose(long, long, double);

void fill_stack(void) {
  volatile char bytes[64];
  for (int i = 0; i < 64; i++) bytes[i] = -1;
}

int main(void) {
  assert(countdown(9) == 97531 && countdown(4) == 42 && countdown(0) == 0);
  assert(gcd(84, 36) == 12 && gcd(7, 0) == 7);
  assert(choose(1, 2, 7.0) == 2.5 && choose(2, 1, 7.0) == 7.0);
}
