// Integers that are not one register wide, and the builtins on bits.
// needs: rv64
#include <assert.h>
#include <limits.h>
#include <stdint.h>

typedef unsigned __int128 u128;
#define HIDE(x) ({ volatile __typeof__(x) hidden = (x); hidden; })
#define U128(high, low) ((u128)(high) << 64 | (low))

// Clang reaches these through one integer of more than 128 bits.
struct __attribute__((packed)) fields { int a : 29; unsigned b : 31; long c : 47; unsigned d : 30; int e : 15; };

__attribute__((noinline)) static int classify(u128 x) {
  switch (x) {
  case 1: return 10;
  case U128(1, 1): return 20;
  case U128(1, 0): return 30;
  default: return 0;
  }
}

int main(void) {
  u128 big = HIDE(U128(0x0123456789abcdef, 0xfedcba9876543210));
  assert(big * 16 == U128(0x123456789abcdeff, 0xedcba98765432100) && big << HIDE(4) == big * 16);
  assert(big / HIDE(1000) * 1000 + big % HIDE(1000) == big && big >> HIDE(68) == 0x00123456789abcde);
  assert(-(__int128)big >> HIDE(127) == -1 && (__int128)-big < 0 && -big > big);
  assert((double)big == 0x1.23456789abcdfp+120 && (u128)HIDE(0x1p100) == (u128)1 << 100);
  assert(classify(HIDE(1)) + classify(HIDE(U128(1, 1))) == 30 && classify(HIDE(U128(1, 0))) == 30 && !classify(big));

  static struct fields f;
  f.a = HIDE(-5), f.b = HIDE(0x7fffffff), f.c = HIDE(-(1L << 46)), f.d = HIDE(77), f.e = HIDE(-1);
  f.c += 3, f.b++;
  struct fields g = HIDE(f);
  assert(g.a == -5 && g.b == 0 && g.c == 3 - (1L << 46) && g.d == 77 && g.e == -1);

  int word; long wide; u128 huge; signed char tiny;
  assert(__builtin_add_overflow(HIDE(INT_MAX), 1, &word) && word == INT_MIN);
  assert(__builtin_mul_overflow(HIDE(LONG_MIN), -1L, &wide) && !__builtin_mul_overflow(HIDE(-3L), 5UL, &wide) && wide == -15);
  assert(__builtin_mul_overflow(big, big, &huge) && __builtin_sub_overflow(HIDE(-100), 100, &tiny) && tiny == 56);

  assert(__builtin_clz(HIDE(1u << 7)) == 24 && __builtin_ctzl(HIDE(1UL << 40)) == 40 && __builtin_popcountl(HIDE(-2L)) == 63);
  assert(__builtin_bswap32(HIDE(0x11223344u)) == 0x44332211 && __builtin_bitreverse16(HIDE(0x8003)) == 0xc001);
  assert(__builtin_rotateleft32(HIDE(0x80000001u), HIDE(33)) == 3 && __builtin_rotateright8(HIDE(0x81), HIDE(1)) == 0xc0);
}
