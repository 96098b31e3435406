/* A merge sort through a comparison function: many values live across a call in the hot loop. */
#include <stdio.h>
#include <string.h>

enum { COUNT = 6000 };
static unsigned items[COUNT], spare[COUNT];

static int by_last_digits(unsigned a, unsigned b) { return (int)(a % 1000) - (int)(b % 1000); }

__attribute__((noinline)) void sort(unsigned *data, size_t count, int (*compare)(unsigned, unsigned)) {
    if (count < 2) return;
    size_t half = count / 2, left = 0, right = half, out = 0;
    sort(data, half, compare);
    sort(data + half, count - half, compare);
    while (left < half)
        spare[out++] = right < count && compare(data[right], data[left]) < 0 ? data[right++] : data[left++];
    memcpy(data, spare, out * sizeof *data);
}

int main(void) {
    unsigned seed = 1, digest = 0;
    for (int i = 0; i < COUNT; i++) items[i] = seed = seed * 1664525 + 1013904223;
    sort(items, COUNT, by_last_digits);
    for (int i = 0; i < COUNT; i++) digest = digest * 31 + items[i];
    printf("%u %u %u\n", items[0] % 1000, items[COUNT - 1] % 1000, digest);
}
