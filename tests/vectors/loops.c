// Loops for clang's vectoriser: each kind of access, reduction and conversion, on lengths around a register's.
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { N = 300 };
static uint8_t bytes[4 * N], more_bytes[4 * N];
static int16_t shorts[2 * N];
static int32_t ints[2 * N], more_ints[2 * N];
static uint64_t longs[N];
static float floats[N];
static double doubles[N];
static uint64_t state = 1, hash;

#define LOOP(name, ...) \
  __attribute__((noinline)) static void name(int n, int k) { _Pragma("clang loop vectorize(enable)") for (int i = 0; i < n; i++) { __VA_ARGS__; } }
#define FOLD(name, type, start, ...) \
  __attribute__((noinline)) static void name(int n, int k) { type s = start; _Pragma("clang loop vectorize(enable)") for (int i = 0; i < n; i++) { __VA_ARGS__; } hash += s; }

#define ALL(LOOP, FOLD)                                                                                     \
  LOOP(scale, ints[i] = (uint32_t)more_ints[i] * k + 7)                                                     \
  LOOP(widen, longs[i] += (int64_t)shorts[i] * bytes[i])                                                    \
  LOOP(narrow, bytes[i] = longs[i] >> 13)                                                                   \
  LOOP(saturate, int sum = bytes[i] + more_bytes[i]; bytes[i] = sum > 255 ? 255 : sum)                      \
  LOOP(average, bytes[i] = (bytes[i] + more_bytes[i] + 1) >> 1)                                             \
  LOOP(clamp, shorts[i] = ints[i] < -k ? -k : ints[i] > 999 ? 999 : ints[i])                                \
  LOOP(divide, ints[i] = more_ints[i] / 7 + more_ints[i] % (k + 1))                                         \
  LOOP(bits, longs[i] = __builtin_bswap64(longs[i] << 9 | longs[i] >> 55) + __builtin_popcountll(longs[i])) \
  LOOP(zeros, ints[i] = __builtin_clz(more_ints[i] | 1) + __builtin_ctz(more_ints[i] | 1024))               \
  LOOP(guarded, if (bytes[i] & 1) ints[i] = more_ints[i] ^ i)                                               \
  LOOP(backwards, ints[i] = more_ints[n - 1 - i])                                                           \
  LOOP(pairs, ints[2 * i] = shorts[2 * i + 1], ints[2 * i + 1] = shorts[2 * i] - k)                         \
  LOOP(triples, bytes[i] = more_bytes[3 * i] + 2 * more_bytes[3 * i + 1] - more_bytes[3 * i + 2])           \
  LOOP(gather, ints[i] = more_ints[bytes[i]] ^ more_ints[200 + shorts[i] % 200])                            \
  LOOP(scatter, ints[bytes[i]] = i)                                                                         \
  LOOP(convert, floats[i] = shorts[i] * 0.5f, doubles[i] = floats[i] + (double)ints[i])                     \
  LOOP(choose, floats[i] = floats[i] < k ? -floats[i] : __builtin_fabsf(floats[i]) / 3)                     \
  FOLD(sum, uint64_t, k, s += ints[i])                                                                      \
  FOLD(dot, uint32_t, 0, s += shorts[i] * bytes[i])                                                         \
  FOLD(distance, uint32_t, 0, s += __builtin_abs(bytes[i] - more_bytes[i]))                                 \
  FOLD(least, int16_t, 99, s = shorts[i] < s ? shorts[i] : s)                                               \
  FOLD(count, int, 0, s += ints[i] > k)                                                                     \
  FOLD(any, int, 0, if (bytes[i] == k) s = 1)                                                               \
  FOLD(last, int, -1, if (bytes[i] < 9) s = i)                                                              \
  FOLD(previous, int32_t, 5, ints[i] = more_ints[i] ^ s; s = more_ints[i])

ALL(LOOP, FOLD)

static void fill(void *start, size_t size) {
  for (size_t i = 0; i < size; i++) ((uint8_t *)start)[i] = (state = state * 6364136223846793005 + 1442695040888963407) >> 56;
}

static void absorb(const void *start, size_t size) {
  for (size_t i = 0; i < size; i++) hash = (hash ^ ((const uint8_t *)start)[i]) * 0x100000001b3;
}

#define EACH_ARRAY(f) f(bytes, sizeof bytes), f(more_bytes, sizeof more_bytes), f(shorts, sizeof shorts), f(ints, sizeof ints), f(more_ints, sizeof more_ints), f(longs, sizeof longs)

static void run(const char *name, void (*loop)(int, int)) {
  static const int lengths[] = {0, 1, 7, 16, 33, 129, N};
  for (int i = 0; i < 7; i++) {
    EACH_ARRAY(fill);
    loop(lengths[i], 3 + i);
    EACH_ARRAY(absorb), absorb(floats, sizeof floats), absorb(doubles, sizeof doubles);
  }
  printf("%s %016llx\n", name, (unsigned long long)hash);
}

int main(void) {
#define RUN(name, ...) run(#name, name);
  ALL(RUN, RUN)
}
