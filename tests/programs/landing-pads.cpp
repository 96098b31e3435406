// flags: -std=c++14 -Wno-deprecated -Wno-exceptions
// Catch clauses, cleanups and filters, with values in callee-saved registers across the throws.
// needs: linux
#include <cstdio>
#include <exception>
#define KEEP __attribute__((noinline))

struct Base { int code; };
struct Derived : Base { Derived(int code) : Base{code} {} };
struct Noisy {
    const char *name;
    ~Noisy() { std::printf("~%s ", name); }
};

KEEP long raise(int kind) {
    if (kind == 0) return 7;
    if (kind == 1) throw 42;
    if (kind == 2) throw Derived(5);
    if (kind == 3) throw "text";
    throw 2.5;
}

// The first call lies outside every invoke, and the fast path saves nothing.
template <typename T> KEEP T pass_through(int early, int late, T scale) {
    if (early < 0) return scale;
    T sum = raise(early) * scale;
    Noisy guard{"guard"};
    return sum + raise(late) * scale;
}

KEEP long filtered(int kind) throw(int, Base) { return pass_through(0, kind, 1L); }

KEEP double sort_out(int kind, long a, long b, double x) {
    try {
        Noisy outer{"outer"};
        try {
            return pass_through(kind, 0, x) + a;
        } catch (int number) {
            return filtered(2) + number;
        }
    } catch (const Base &base) {
        return base.code * a + b * x;
    } catch (const char *) {
        return b;
    } catch (...) {
        return -x;
    }
}

int main() {
    for (int kind = -1; kind < 5; kind++) std::printf("%g\n", sort_out(kind, 10 + kind, 100 * kind, 0.5));
    std::set_unexpected([] { throw 9; });
    try {
        filtered(4);
    } catch (int number) {
        std::printf("%d\n", number);
    }
}
