// flags: -O1
#include <cstdio>

struct Noisy {
    const char *name;
    Noisy(const char *name) : name(name) { std::printf("+%s ", name); }
    ~Noisy() { std::printf("-%s ", name); }
} global("global");

struct Shape {
    int side;
    virtual int area() const { return side * side; }
};

struct Pair {
    float x;
    long y;
};

__attribute__((noinline)) Pair measure(const Shape &shape, int (Shape::*how)() const) {
    Noisy local("local");
    if (shape.side < 0) throw shape.side;
    return {0.5f, (shape.*how)()};
}

int main() {
    Shape shape;
    try {
        for (shape.side = 3;; shape.side -= 5) std::printf("%ld ", measure(shape, &Shape::area).y);
    } catch (int side) {
        std::printf("caught %d ", side);
    }
}
