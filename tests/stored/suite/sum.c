#include <stdio.h>
#include <stdlib.h>

int main(int count, char **arguments) {
    int sum = 0;
    if (count != 2 || scanf("%d", &sum) != 1) return 1;
    for (int n = atoi(arguments[1]); n > 0; n -= STEP) sum ^= n * n;
    printf("%d\n", sum);
}
