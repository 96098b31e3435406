// Loops whose counters and exit tests strength reduction rewrites, at the edges of when it may.
// needs: rv64
#include <limits.h>
#define KEEP __attribute__((noinline))
#define CHECK(condition) if (!(condition)) return __LINE__

static long table[64];

// Scaled by 8, a bound of 2^61 + 3 would end the loop after three trips.
KEEP long find(const long *items, unsigned long count, long wanted) {
    for (unsigned long i = 0; i != count; i++)
        if (items[i] == wanted) return 1;
    return 0;
}

KEEP long sum_up(const long *items, int from, int to) {
    long sum = 0;
    for (int i = from; i < to; i++) sum += items[i];
    return sum;
}

KEEP long sum_down(const long *items, int from, int to) {
    long sum = 0;
    for (int i = from; i >= to; i--) sum = sum * 3 + items[i];
    return sum;
}

KEEP long sum_unsigned(const long *items, unsigned from, unsigned to) {
    long sum = 0;
    for (unsigned i = from; i < to; i++) sum += items[i];
    return sum;
}

// The index wraps, so it is not affine.
KEEP long sum_wrapping(const long *items, unsigned char index, int count) {
    long sum = 0;
    while (count--) sum += items[index++ / 4];
    return sum;
}

// The stride may be zero, so the pointer cannot end the loop.
KEEP long sum_strided(const long *items, int stride, int count) {
    long sum = 0;
    for (int i = 0; i < count; i++) sum += items[i * stride + 1];
    return sum;
}

KEEP int last_index(const long *items, int count, long limit) {
    int i;
    for (i = 0; i < count && items[i] < limit; i++) {}
    return i;
}

int main(void) {
    static volatile int one = 1;
    for (int i = 0; i < 64; i++) table[i] = i * one;
    CHECK(find(table, (1ul << 61) + 3 * one, 40) && !find(table, 40 * one, 40));
    CHECK(sum_up(table, one, 5) == 10 && sum_up(table + 8, -2 * one, 0) == 13);
    CHECK(sum_up(table, 5 * one, 1) == 0 && sum_up(table, INT_MAX * one, INT_MIN) == 0);
    CHECK(sum_down(table, 3 * one, 1) == 34 && sum_down(table, one, 2) == 0 && sum_down(table, 7 * one, 7) == 7);
    CHECK(sum_unsigned(table, one, 4) == 6 && sum_unsigned(table, UINT_MAX * one, 4) == 0);
    CHECK(sum_wrapping(table, 254 * one, 8) == 128);
    CHECK(sum_strided(table, one - 1, 5) == 5 && sum_strided(table + 20, -3 * one, 3) == 54);
    CHECK(last_index(table, 64 * one, 17) == 17 && last_index(table, 9 * one, 17) == 9 && last_index(table, -one, 1) == 0);
}
