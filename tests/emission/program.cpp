#include <cstdio>

extern "C" {
int shared = 5;
extern __thread int per_thread;
int replaced() { return 4000; }
int total(int selector);
}

int main() {
    per_thread += 10;
    try {
        std::printf("%d ", total(2));
        total(0);
    } catch (int code) {
        std::printf("%d %d\n", code, shared);
    }
}
