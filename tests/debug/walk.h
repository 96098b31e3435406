void record(int value);

static inline __attribute__((always_inline)) int twice(int value) {
  record(value); // in twice
  return 2 * value;
}
