// Each kind of constraint and modifier, and asm goto.
// needs: rv64 d
#include <assert.h>

#define HIDE(x) ({ volatile __typeof__(x) hidden = (x); hidden; })

int global = 41;
static __thread int own;

__attribute__((noinline)) static int sign(long x) {
  long doubled;
  asm goto("add %0, %1, %1\n\tbltz %1, %l[negative]\n\tbeqz %1, %l[zero]" : "=&r"(doubled) : "r"(x) : : negative, zero);
  return doubled;
negative:
  return -1;
zero:
  return 0;
}

int main(void) {
  long x = HIDE(5L), result;
  asm("add%i2 %0, %1, %2" : "=r"(result) : "r"(x), "rI"(-7));
  assert(result == -2);
  asm("sub %0, %z1, %z2" : "=r"(result) : "rJ"(0), "rJ"(x));
  assert(result == -5);
  asm("slli %0, %0, %1" : "+r"(x) : "K"(3));
  assert(x == 40);

  int memory = 1, old;
  asm("lw t0, %1\n\taddi t0, t0, 1\n\tsw t0, %0" : "=m"(memory) : "m"(global) : "t0");
  asm("amoadd.w %0, %2, %1" : "=r"(old), "+A"(memory) : "r"(8));
  assert(old == 42 && memory == 50);
  asm("" : "+rm"(memory));
  asm("lla %0, %1" : "=r"(result) : "i"(&global + 1));
  assert(memory == 50 && result == (long)(&global + 1));

  double real = HIDE(2.0);
  asm("fmadd.d %0, %0, %0, %1" : "+f"(real) : "f"(0.5));
  asm("mv %0, %1" : "=r"(result) : "r"(real));
  assert(real == 4.5 && result == 0x4012000000000000);

  register long number asm("a7") = 172, pid asm("a0");
  asm volatile("ecall" : "=r"(pid) : "r"(number) : "memory");
  assert(pid > 0);
  register char *thread asm("tp");
  asm("" : "=r"(thread));
  assert((unsigned long)((char *)&own - thread) < 4096);

  for (int i = 0; i < 2; i++) asm volatile("j .Lskip%=\n\tunimp\n.Lskip%=:" ::);
  assert(sign(HIDE(21)) == 42 && sign(HIDE(-3)) == -1 && sign(HIDE(0)) == 0);
}
