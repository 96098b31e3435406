// A misaligned load reads the aligned words around its value, and never a page that holds none of it.
// needs: linux
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define CHECK(type, name)                                                          \
    __attribute__((noinline)) int name(const unsigned char *p) {                   \
        type first, second, expected[2] = {0, 0};                                  \
        memcpy(&first, p - sizeof(type), sizeof(type));                            \
        memcpy(&second, p, sizeof(type));                                          \
        volatile unsigned char *bytes = (unsigned char *)expected;                 \
        for (unsigned i = 0; i < sizeof expected; i++) bytes[i] = (p - sizeof(type))[i]; \
        return first != expected[0] || second != expected[1];                      \
    }

CHECK(uint32_t, four)
CHECK(uint64_t, eight)
CHECK(double, real)

int main(void) {
    long size = sysconf(_SC_PAGESIZE);
    unsigned char *page = (unsigned char *)mmap(0, 3 * size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + size;
    if (mprotect(page, size, PROT_READ | PROT_WRITE)) return 2;
    for (long i = 0; i < size; i++) page[i] = i * 7 % 101 + 1;
    int wrong = 0;
    for (int skew = 0; skew <= 8; skew++) {
        wrong |= four(page + 4 + skew) | four(page + size - 4 - skew);
        wrong |= eight(page + 8 + skew) | eight(page + size - 8 - skew);
        wrong |= real(page + 8 + skew) | real(page + size - 8 - skew);
    }
    return wrong;
}
