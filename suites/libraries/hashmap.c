#include "workload.h"
#define STB_DS_IMPLEMENTATION
#include <stb/stb_ds.h>

int main(void) {
    struct { uint64_t key; int value; } *map = NULL;
    for (int i = 0; i < 30000; i++) {
        uint64_t key = next_random() % 5000;
        if (i % 5 == 4) hmdel(map, key);
        else if (i % 2) hmput(map, key, i);
        else absorb(hmget(map, key));
    }
    absorb(hmlen(map));
    return finish();
}
