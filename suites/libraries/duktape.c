#include "workload.h"
#include "duktape.h"

static const char script[] =
    "function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }"
    "var rows = [], caught = 0;"
    "for (var i = 0; i < 400; i++) rows.push({ id: i * 7919 % 401, name: 'row' + i, w: Math.sqrt(i) });"
    "var ids = rows.map(function (r) { return r.id; }).filter(function (n) { return n % 3; });"
    "for (i = 0; i < 50; i++) try { null.x; } catch (e) { caught++; }"
    "var text = JSON.stringify(rows).replace(/row(\\d+)/g, '$1-wor');"
    "[fib(18), caught, ids.join('').length, JSON.parse(text)[399].name, text.length].join();";

int main(void) {
    duk_context *context = duk_create_heap_default();
    if (duk_peval_string(context, script)) return 1;
    puts(duk_safe_to_string(context, -1));
    duk_destroy_heap(context);
    return 0;
}
