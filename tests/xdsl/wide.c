#include <assert.h>

long raise_high(long);

long seven(void) { return 7; }

int main(void) {
  assert(raise_high(3) == 0x30000000007);
}
