/* A bytecode interpreter: a hot switch whose state lives across a rare call. It follows Collatz sequences. */
#include <stdio.h>

enum { PUSH, LOAD, STORE, ADD, MULTIPLY, HALVE, AND, LESS, JUMP, JUMP_IF_ZERO, PRINT, HALT };

static const signed char program[] = {
    /*  0 */ LOAD, 0, PUSH, 1, ADD, STORE, 0, LOAD, 0, STORE, 1,
    /* 11 */ PUSH, 1, LOAD, 1, LESS, JUMP_IF_ZERO, 51,
    /* 18 */ LOAD, 2, PUSH, 1, ADD, STORE, 2, LOAD, 1, LOAD, 1, PUSH, 1, AND, JUMP_IF_ZERO, 46,
    /* 34 */ PUSH, 3, MULTIPLY, PUSH, 1, ADD, STORE, 1, JUMP, 11, HALT, HALT,
    /* 46 */ HALVE, STORE, 1, JUMP, 11,
    /* 51 */ LOAD, 3, LOAD, 0, LESS, JUMP_IF_ZERO, 0, LOAD, 2, PRINT, HALT,
};

__attribute__((noinline)) long run(const signed char *code, long *variables) {
    long stack[8], *top = stack, steps = 0;
    for (const signed char *at = code;; steps++) switch (*at++) {
        case PUSH: *++top = *at++; break;
        case LOAD: *++top = variables[*at++]; break;
        case STORE: variables[*at++] = *top--; break;
        case ADD: top--, *top += top[1]; break;
        case MULTIPLY: top--, *top *= top[1]; break;
        case HALVE: *top >>= 1; break;
        case AND: top--, *top &= top[1]; break;
        case LESS: top--, *top = *top < top[1]; break;
        case JUMP: at = code + *at; break;
        case JUMP_IF_ZERO: at = *top-- ? at + 1 : code + *at; break;
        case PRINT: printf("%ld\n", *top--); break;
        default: return steps;
        }
}

int main(void) {
    long variables[] = {0, 0, 0, 200};
    printf("%ld\n", run(program, variables));
}
