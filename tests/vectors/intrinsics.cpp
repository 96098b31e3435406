// Calls each intrinsic of V under each policy, and prints a hash of the elements that the policy defines.
// A call that does not exist for a type is left out. -DTYPES=... names other types than the sample in `main`.
#include <riscv_vector.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

// Enough for eight registers of 1024 bits, eight times over.
alignas(16) static uint8_t inputs[4][8192], output[8192], bits[1024];
static size_t vl;
static uint64_t hash;
// QEMU 7.2 crashes on the conversions that round towards zero.
static bool can_truncate;

enum Policy { MASKED = 1, KEEPS_TAIL = 2, KEEPS_MASKED = 4, FIRST_ONLY = 8 };

__attribute__((noinline)) static void absorb(size_t count, size_t bytes, int policy) {
  for (size_t i = 0; i < count; i++) {
    bool is_body = i < (policy & FIRST_ONLY ? 1 : vl);
    bool is_active = !(policy & MASKED) || policy & FIRST_ONLY || bits[i / 8] >> i % 8 & 1;
    if (is_body ? is_active || policy & KEEPS_MASKED : policy & KEEPS_TAIL)
      for (size_t j = 0; j < bytes; j++) hash = (hash ^ output[i * bytes + j]) * 0x100000001b3;
  }
}

__attribute__((noinline)) static void absorb_mask(int policy) {
  for (size_t i = vl; i-- > 0;) output[i] = output[i / 8] >> i % 8 & 1;
  absorb(vl, 1, policy & ~KEEPS_TAIL);
}

__attribute__((noinline)) static void report(const char *what) {
  if (hash) printf("%s %016llx\n", what, (unsigned long long)hash);
  hash = 0;
}

#define INLINE __attribute__((always_inline)) static inline

template <class T> INLINE T in(int which) { return *(T *)inputs[which]; }
template <class V> INLINE size_t lanes() { return __builtin_vectorelements(V); }

struct None {};
template <class T> INLINE void see(T result, int policy) {
  if constexpr (requires { __riscv_vcpop(result, 1); }) {
    __riscv_vsm(output, result, vl);
    absorb_mask(policy);
  } else if constexpr (requires { __riscv_vmv_v(result, 1); }) {
    *(T *)output = result;
    if constexpr (requires { __riscv_vfmv_f(result); })
      absorb(lanes<T>(), sizeof __riscv_vfmv_f(result), policy);
    else
      absorb(lanes<T>(), sizeof __riscv_vmv_x(result), policy);
  } else {
    memcpy(output, &result, sizeof result);
    absorb(1, sizeof result, FIRST_ONLY);
  }
}

#define TRY(policy, ...) if constexpr (requires { __VA_ARGS__; }) see(__VA_ARGS__, policy);
#define DO(...) if constexpr (requires { __VA_ARGS__; }) { memset(output, 0, sizeof output); __VA_ARGS__; absorb(1, 4096, FIRST_ONLY); }

// The operands. An offset or an index must stay within the buffers.
#define A in<V>(0)
#define B in<V>(1)
#define X in<E>(2)
#define WIDE in<W>(2)
#define UNSIGNED in<U>(1)
#define MASK (*(M *)bits)
#define OTHER_MASK (*(M *)(bits + 128))
#define OLD(...) in<decltype(__VA_ARGS__)>(3)
#define OFFSETS __riscv_vand(UNSIGNED, 256 - sizeof(E), vl)
#define FROM ((const E *)inputs[0])
#define TO ((E *)output)

#define POLICIES(name, also, plain, ...)                                                        \
  if constexpr (requires { plain; }) {                                                          \
    see(plain, also);                                                                           \
    TRY(also | MASKED, name(MASK, __VA_ARGS__))                                                 \
    TRY(also | KEEPS_TAIL, name##_tu(OLD(plain), __VA_ARGS__))                                  \
    TRY(also | MASKED | KEEPS_TAIL, name##_tum(MASK, OLD(plain), __VA_ARGS__))                  \
    TRY(also | MASKED | KEEPS_MASKED, name##_mu(MASK, OLD(plain), __VA_ARGS__))                 \
    TRY(also | MASKED | KEEPS_TAIL | KEEPS_MASKED, name##_tumu(MASK, OLD(plain), __VA_ARGS__))  \
  }
#define CALL(name, ...) POLICIES(name, 0, name(__VA_ARGS__, vl), __VA_ARGS__, vl)
#define REDUCE(name, ...) POLICIES(name, FIRST_ONLY, name(__VA_ARGS__, vl), __VA_ARGS__, vl)
#define ONTO(name, ...)                                                      \
  TRY(0, name(__VA_ARGS__, vl))                                              \
  TRY(MASKED, name(MASK, __VA_ARGS__, vl))                                   \
  TRY(KEEPS_TAIL, name##_tu(__VA_ARGS__, vl))                                \
  TRY(MASKED | KEEPS_TAIL, name##_tum(MASK, __VA_ARGS__, vl))                \
  TRY(MASKED | KEEPS_MASKED, name##_mu(MASK, __VA_ARGS__, vl))               \
  TRY(MASKED | KEEPS_TAIL | KEEPS_MASKED, name##_tumu(MASK, __VA_ARGS__, vl))
// For those whose plain form has no overloaded name.
#define KEEPING(name, ...)                                                        \
  TRY(KEEPS_TAIL, name##_tu(in<V>(3), __VA_ARGS__))                               \
  TRY(MASKED | KEEPS_TAIL, name##_tum(MASK, in<V>(3), __VA_ARGS__))               \
  TRY(MASKED | KEEPS_MASKED, name##_mu(MASK, in<V>(3), __VA_ARGS__))

// The shapes of operands.
#define BINARY(name) CALL(name, A, B) CALL(name, A, X) CALL(name, A, E(5)) CALL(name, A, E(-3))
#define BY_UNSIGNED(name) CALL(name, A, UNSIGNED) CALL(name, A, size_t(bits[0] % 64)) CALL(name, A, size_t(3))
#define NARROWING(name) CALL(name, WIDE, UNSIGNED) CALL(name, WIDE, size_t(bits[0])) CALL(name, WIDE, size_t(3))
#define VV(name) CALL(name, A, B)
#define VX(name) CALL(name, A, X)
#define WV(name) CALL(name, WIDE, B)
#define WX(name) CALL(name, WIDE, X)
#define UNARY(name) CALL(name, A) CALL(name, A, __RISCV_FRM_RUP)
#define FROM_WIDE(name) CALL(name, WIDE) CALL(name, WIDE, __RISCV_FRM_RDN)
#define ROUNDED(name) CALL(name, A, B) CALL(name, A, X) CALL(name, A, B, __RISCV_FRM_RTZ) CALL(name, A, X, __RISCV_FRM_RUP)
#define FIXED(name) CALL(name, A, B, __RISCV_VXRM_RNE) CALL(name, A, X, __RISCV_VXRM_ROD)
#define SCALING(name) CALL(name, A, UNSIGNED, __RISCV_VXRM_RNU) CALL(name, A, size_t(bits[0]), __RISCV_VXRM_RDN) CALL(name, A, size_t(2), __RISCV_VXRM_RNE)
#define CLIPPING(name) CALL(name, WIDE, UNSIGNED, __RISCV_VXRM_RNU) CALL(name, WIDE, size_t(bits[0]), __RISCV_VXRM_ROD) CALL(name, WIDE, size_t(2), __RISCV_VXRM_RNE)
#define CARRYING(name) CALL(name, A, B, MASK) CALL(name, A, X, MASK) CALL(name, A, E(5), MASK) BINARY(name)
#define FUSED(name) ONTO(name, in<V>(3), A, B) ONTO(name, in<V>(3), X, B) ONTO(name, in<V>(3), A, B, __RISCV_FRM_RDN)
#define WIDE_FUSED(name) ONTO(name, WIDE, A, B) ONTO(name, WIDE, X, B) ONTO(name, WIDE, A, UNSIGNED) ONTO(name, WIDE, X, UNSIGNED)
#define SLIDING(name) ONTO(name, in<V>(3), A, size_t(bits[0] % 4)) ONTO(name, in<V>(3), A, size_t(1))
#define FOLDING(name) REDUCE(name, A, in<First>(1)) REDUCE(name, A, in<WideFirst>(1))
#define MASKS(name) TRY(0, name(MASK, OTHER_MASK, vl))
#define OF_MASK(name) CALL(name, OTHER_MASK)
#define MOVING(name) TRY(KEEPS_TAIL, name##_tu(in<V>(3), X, vl)) TRY(KEEPS_TAIL, name##_tu(in<V>(3), E(7), vl)) TRY(KEEPS_TAIL, name##_tu(in<V>(3), A, vl))
#define READING(name) TRY(0, name(A))
#define GATHERING(name) KEEPING(name, FROM, OFFSETS, vl)
#define SCATTERING(name) DO(name(TO, OFFSETS, A, vl)) DO(name(MASK, TO, OFFSETS, A, vl))
#define LOADING(name) KEEPING(name, FROM, vl) KEEPING(name, FROM, 2 * sizeof(E), vl) KEEPING(name, FROM, &vl, size_t(vl))
#define STORING(name) DO(name(TO, A, vl)) DO(name(MASK, TO, A, vl)) DO(name(TO, 2 * sizeof(E), A, vl))
#define COUNTING(name) KEEPING(name, vl) KEEPING(name, OTHER_MASK, vl)
#define COMPRESSING(name) TRY(KEEPS_TAIL, name##_tu(in<V>(3), A, MASK, vl))
#define BY_SHORTS(name) CALL(name, A, in<Shorts>(1))

#define EACH_2(f, shape, a, ...) f(shape, a) __VA_OPT__(EACH_AGAIN PARENS(f, shape, __VA_ARGS__))
#define EACH_AGAIN() EACH_2
#define PARENS ()
#define SCAN(...) SCAN_4(SCAN_4(SCAN_4(SCAN_4(__VA_ARGS__))))
#define SCAN_4(...) SCAN_1(SCAN_1(SCAN_1(SCAN_1(SCAN_1(SCAN_1(__VA_ARGS__))))))
#define SCAN_1(...) __VA_ARGS__
#define ONE(shape, stem) []() __attribute__((noinline)) { shape(__riscv_##stem) }(); report(#stem);
#define EACH(shape, ...) SCAN(EACH_2(ONE, shape, __VA_ARGS__))

// V has elements E, and M is its mask. W is twice as wide, U is unsigned, and Shorts has as many lanes of 16 bits.
template <class V, class E, class M, class W, class U, class Shorts, class First, class WideFirst> static void all(const char *type) {
  printf("%s\n", type);
  vl = lanes<V>() - lanes<V>() / 4;
  EACH(BINARY, vadd, vsub, vrsub, vand, vor, vxor, vmin, vminu, vmax, vmaxu, vmul, vmulh, vmulhu, vdiv, vdivu, vrem, vremu)
  EACH(BINARY, vsadd, vsaddu, vssub, vssubu, vwmul, vwmulu, vmseq, vmsne, vmslt, vmsltu, vmsle, vmsleu, vmsgt, vmsgtu, vmsge, vmsgeu)
  EACH(BINARY, vfmin, vfmax, vfsgnj, vfsgnjn, vfsgnjx, vmfeq, vmfne, vmflt, vmfle, vmfgt, vmfge)
  EACH(BY_UNSIGNED, vsll, vsrl, vsra, vmulhsu, vwmulsu, vrgather, vslidedown)
  EACH(NARROWING, vnsrl, vnsra)
  EACH(VV, vwadd_vv, vwaddu_vv, vwsub_vv, vwsubu_vv, vfwadd_vv, vfwsub_vv)
  EACH(VX, vwadd_vx, vwaddu_vx, vwsub_vx, vwsubu_vx, vfwadd_vf, vfwsub_vf, vslide1up, vslide1down, vfslide1up, vfslide1down)
  EACH(WV, vwadd_wv, vwaddu_wv, vwsub_wv, vwsubu_wv, vfwadd_wv, vfwsub_wv)
  EACH(WX, vwadd_wx, vwaddu_wx, vwsub_wx, vwsubu_wx, vfwadd_wf, vfwsub_wf)
  EACH(UNARY, vneg, vnot, vzext_vf2, vzext_vf4, vzext_vf8, vsext_vf2, vsext_vf4, vsext_vf8, vwcvt_x, vwcvtu_x, vfneg, vfabs)
  EACH(UNARY, vfsqrt, vfrec7, vfrsqrt7, vfclass, vfcvt_x, vfcvt_xu, vfcvt_f, vfwcvt_x, vfwcvt_xu)
  EACH(FROM_WIDE, vncvt_x, vfncvt_x, vfncvt_xu)
  if (can_truncate) {
    EACH(UNARY, vfcvt_rtz_x, vfcvt_rtz_xu, vfwcvt_rtz_x, vfwcvt_rtz_xu)
    EACH(FROM_WIDE, vfncvt_rtz_x, vfncvt_rtz_xu)
  }
  // Half precision is another extension.
  if constexpr (sizeof(E) > 1) { EACH(UNARY, vfwcvt_f) }
  if constexpr (sizeof(E) > 2) { EACH(FROM_WIDE, vfncvt_f, vfncvt_rod_f) }
  EACH(ROUNDED, vfadd, vfsub, vfrsub, vfmul, vfdiv, vfrdiv, vfwmul)
  EACH(FIXED, vaadd, vaaddu, vasub, vasubu, vsmul)
  EACH(SCALING, vssrl, vssra)
  EACH(CLIPPING, vnclip, vnclipu)
  EACH(CARRYING, vadc, vsbc, vmadc, vmsbc, vmerge, vfmerge)
  EACH(FUSED, vmacc, vnmsac, vmadd, vnmsub, vfmacc, vfnmacc, vfmsac, vfnmsac, vfmadd, vfnmadd, vfmsub, vfnmsub)
  EACH(WIDE_FUSED, vwmacc, vwmaccu, vwmaccsu, vwmaccus, vfwmacc, vfwnmacc, vfwmsac, vfwnmsac)
  EACH(SLIDING, vslideup)
  EACH(FOLDING, vredsum, vredand, vredor, vredxor, vredmin, vredminu, vredmax, vredmaxu, vwredsum, vwredsumu)
  EACH(FOLDING, vfredmin, vfredmax, vfredosum, vfredusum, vfwredosum, vfwredusum)
  EACH(MASKS, vmand, vmnand, vmandn, vmor, vmnor, vmorn, vmxor, vmxnor)
  EACH(OF_MASK, vcpop, vfirst, vmsbf, vmsif, vmsof, vmnot, vmmv)
  // clang takes either name for either kind of element, and then fails.
  if constexpr (E(0.5) == 0) { EACH(MOVING, vmv_v, vmv_s) } else { EACH(MOVING, vmv_v, vfmv_v, vfmv_s) }
  EACH(READING, vmv_x, vfmv_f)
  EACH(GATHERING, vluxei8, vluxei16, vluxei32, vluxei64, vloxei8, vloxei16, vloxei32, vloxei64)
  EACH(SCATTERING, vsuxei8, vsuxei16, vsuxei32, vsuxei64, vsoxei8, vsoxei16, vsoxei32, vsoxei64)
  EACH(LOADING, vle8, vle16, vle32, vle64, vlse8, vlse16, vlse32, vlse64, vle8ff, vle16ff, vle32ff, vle64ff)
  EACH(STORING, vse8, vse16, vse32, vse64, vsse8, vsse16, vsse32, vsse64)
  EACH(COUNTING, vid, viota)
  EACH(COMPRESSING, vcompress)
  EACH(BY_SHORTS, vrgatherei16)
}

// Older versions write tuples in a form that is refused.
#if __clang_major__ >= 20
#define SEGMENTS(n, sew, lmul, ratio)                                                       \
  []() __attribute__((noinline)) {                                                          \
    using T = vuint##sew##lmul##x##n##_t;                                                   \
    using V = vuint##sew##lmul##_t;                                                         \
    using U = V;                                                                            \
    using E = uint##sew##_t;                                                                \
    using M = vbool##ratio##_t;                                                             \
    vl = lanes<V>() - 1;                                                                    \
    T t = __riscv_vlseg##n##e##sew##_v_u##sew##lmul##x##n(FROM, -1);                        \
    auto next = [](T t) { __riscv_vsseg##n##e##sew(TO, t, -1), absorb(1, 4096, FIRST_ONLY); }; \
    next(t = __riscv_vlseg##n##e##sew##_tumu(MASK, t, FROM + 1, vl));                       \
    next(t = __riscv_vlsseg##n##e##sew##_tumu(OTHER_MASK, t, FROM, 3 * sizeof(E), vl));     \
    next(t = __riscv_vluxseg##n##ei##sew##_tumu(MASK, t, FROM, OFFSETS, vl));               \
    next(t = __riscv_vloxseg##n##ei##sew##_tu(t, FROM + 5, OFFSETS, vl / 2));               \
    next(t = __riscv_vlseg##n##e##sew##ff_tumu(MASK, t, FROM + 7, &vl, vl));                \
    next(t = __riscv_vset(t, n - 1, __riscv_vget_u##sew##lmul(t, 0)));                      \
    DO(__riscv_vsseg##n##e##sew(MASK, TO, t, vl))                                           \
    DO(__riscv_vssseg##n##e##sew(TO, 9 * sizeof(E), t, vl))                                 \
    DO(__riscv_vsoxseg##n##ei##sew(MASK, TO, OFFSETS, t, vl))                               \
    DO(__riscv_vsuxseg##n##ei##sew(TO, OFFSETS, t, 1))                                      \
  }();                                                                                      \
  report("segments of " #n);
#else
#define SEGMENTS(...)
#endif

typedef float float32_t;
typedef double float64_t;
#define TYPE(kind, sew, lmul, ratio, wide, shorts, wide_first) \
  all<v##kind##sew##lmul##_t, kind##sew##_t, vbool##ratio##_t, wide, vuint##sew##lmul##_t, shorts, v##kind##sew##m1_t, wide_first>(#kind #sew #lmul);
#define WIDENS(kind, sew, lmul, ratio, twice, wide_lmul, shorts) \
  TYPE(kind, sew, lmul, ratio, v##kind##twice##wide_lmul##_t, vuint16##shorts##_t, v##kind##twice##m1_t)
#define WIDEST(kind, sew, lmul, ratio, shorts) TYPE(kind, sew, lmul, ratio, None, vuint16##shorts##_t, None)

int main(int argc, char **argv) {
  can_truncate = argc > 1 && !strcmp(argv[1], "truncate");
  uint64_t state = 1;
  for (auto &buffer : inputs)
    for (auto &byte : buffer) byte = (state = state * 6364136223846793005 + 1442695040888963407) >> 56;
  memcpy(bits, inputs[3] + 4096, sizeof bits);
#ifdef TYPES
  TYPES
#else
  WIDENS(int, 8, m1, 8, 16, m2, m2)
  WIDENS(uint, 8, mf2, 16, 16, m1, m1)
  WIDENS(int, 32, m4, 8, 64, m8, m2)
  WIDENS(uint, 32, m1, 32, 64, m2, mf2)
  WIDENS(float, 32, m2, 16, 64, m4, m1)
#endif
    vl = 9;
  see(__riscv_vmxor(__riscv_vmset_m_b8(vl), __riscv_vlm_v_b8(bits, vl), vl), 0), see(__riscv_vmclr_m_b8(vl), 0), report("masks");
  SEGMENTS(2, 32, m4, 8) SEGMENTS(3, 16, m2, 8) SEGMENTS(4, 64, m2, 32) SEGMENTS(5, 8, mf2, 16)
  SEGMENTS(6, 32, m1, 32) SEGMENTS(7, 16, mf4, 64) SEGMENTS(8, 8, m1, 8)
}
