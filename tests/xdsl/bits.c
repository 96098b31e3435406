#include <assert.h>

unsigned mix(unsigned);

int main(void) {
  assert(mix(1) == 0xc8010007);
}
