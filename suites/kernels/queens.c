/* The n-queens count: recursion with an early exit, where the place of the saves matters. */
#include <stdio.h>

static long place(unsigned board, unsigned columns, unsigned left, unsigned right) {
    if (columns == board) return 1;
    long count = 0;
    for (unsigned open = board & ~(columns | left | right); open; open &= open - 1) {
        unsigned queen = open & -open;
        count += place(board, columns | queen, (left | queen) << 1, (right | queen) >> 1);
    }
    return count;
}

int main(void) {
    for (int n = 8; n <= 10; n++) printf("%ld\n", place((1u << n) - 1, 0, 0, 0));
}
