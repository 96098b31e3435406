// Two halves, -DCALLER and -DCALLEE, for different compilers: vectors in registers and by reference, the registers that a
// callee keeps, and vector operands of inline assembly.
#include <riscv_vector.h>
#include <stdio.h>

#define KEEPS __attribute__((riscv_vector_cc))
vuint32m4_t many(vbool8_t first, vbool8_t second, vuint32m8_t a, vuint32m4_t b, vuint32m8_t beyond, size_t vl);
KEEPS vuint32m1_t keeps(vuint32m1_t a, const uint32_t *from, size_t vl);
KEEPS void passes_on(void);
void destroys(void);

#ifdef CALLEE
void destroys(void) {
  __asm__ volatile("vsetvli t0, zero, e8, m8, ta, ma\nvmv.v.i v0, 3\nvmv.v.i v24, 5"
                   ::: "t0", "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v24", "v25", "v26", "v27", "v28", "v29", "v30", "v31");
}

vuint32m4_t many(vbool8_t first, vbool8_t second, vuint32m8_t a, vuint32m4_t b, vuint32m8_t beyond, size_t vl) {
  b = __riscv_vadd_tumu(first, b, b, __riscv_vget_u32m4(a, 1), vl);
  return __riscv_vxor_tumu(second, b, __riscv_vget_u32m4(beyond, 1), __riscv_vget_u32m4(a, 0), vl);
}

// The groups are of four, since LLVM 22 does not save v1 to v7 when it writes them as part of a group of eight.
KEEPS vuint32m1_t keeps(vuint32m1_t a, const uint32_t *from, size_t vl) {
#define AT(i) __riscv_vle32_v_u32m4(from + i, vl)
  vuint32m4_t v = AT(0), w = AT(1), x = AT(2), y = AT(3), z = AT(4);
  __asm__("" : "+vr"(v), "+vr"(w), "+vr"(x), "+vr"(y), "+vr"(z));
  return __riscv_vredsum_tu(a, __riscv_vadd(__riscv_vmacc(x, y, z, vl), __riscv_vmulhu(v, w, vl), vl), a, vl);
}

KEEPS void passes_on(void) {
  void (*volatile next)(void) = destroys;
  next();
}
#endif

#ifdef CALLER
static uint32_t data[1024];

static void show(vuint32m4_t v, size_t vl) {
  printf("%u\n", __riscv_vmv_x(__riscv_vredxor(__riscv_vmul(v, __riscv_vid_v_u32m4(vl), vl), __riscv_vmv_s_x_u32m1(0, 1), vl)));
}

int main(void) {
  for (int i = 0; i < 1024; i++) data[i] = i * 2654435761u;
  size_t vl = __riscv_vsetvlmax_e32m4();
  vuint32m8_t a = __riscv_vle32_v_u32m8(data, 2 * vl), c = __riscv_vle32_v_u32m8(data + 300, 2 * vl);
  vuint32m4_t b = __riscv_vle32_v_u32m4(data + 77, vl);
  vuint32m1_t sum = __riscv_vmv_v_x_u32m1(1, vl);
  for (int round = 0; round < 3; round++) {
    sum = keeps(sum, data + round, 9);
    passes_on();
    b = __riscv_vadd(b, __riscv_vmv_x(sum), vl);
  }
  b = many(__riscv_vmsltu(b, 1u << 31, vl), __riscv_vmsgtu(b, 1u << 30, vl), a, b, c, vl - 1);
  show(b, vl);

  vuint32m4_t up;
  __asm__("vsetvli zero, %4, e32, m4, tu, mu\nvmv.v.i %0, 0\nvslideup.vi %0, %2, 1\nvadd.vv %1, %1, %0, %3.t"
          : "=&vr"(up), "+vr"(b) : "vr"(__riscv_vget_u32m4(c, 0)), "vm"(__riscv_vmsltu(b, 1u << 31, vl)), "r"(vl));
  show(up, vl), show(b, vl);
}
#endif
