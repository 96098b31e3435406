; `half` is computed as `float`, between calls of the run-time library.

@numbers = global [4 x half] [half 0xH3E00, half 0xH6800, half 0xH3C00, half 0xH7BFF] ; 1.5, 2048, 1, 65504

define half @sum(half %a, half %b) {
  %sum = fadd half %a, %b
  ret half %sum
}

define i1 @has_bits(half %value, i16 %expected) {
  %bits = bitcast half %value to i16
  %same = icmp eq i16 %bits, %expected
  ret i1 %same
}

define i32 @main() {
  %all = load volatile [4 x half], ptr @numbers
  %small = extractvalue [4 x half] %all, 0
  %large = extractvalue [4 x half] %all, 1
  %one = extractvalue [4 x half] %all, 2
  %largest = extractvalue [4 x half] %all, 3

  %tie = call half @sum(half %large, half %one)
  %to_even = call i1 @has_bits(half %tie, i16 26624)
  %square = fmul half %small, %small
  %negated = fneg half %square
  %exact = call i1 @has_bits(half %negated, i16 -16256)
  %twice = call half @sum(half %largest, half %largest)
  %overflows = fcmp oeq half %twice, 0xH7C00
  %whole = fptosi half %large to i32
  %more = add i32 %whole, 3
  %rounded = sitofp i32 %more to half
  %converts = call i1 @has_bits(half %rounded, i16 26626)
  %wide = fpext half %one to double
  %just_past_a_tie = fadd double %wide, 0x3F40000000001000
  %narrow = fptrunc double %just_past_a_tie to half
  %rounds_once = call i1 @has_bits(half %narrow, i16 15361)

  %a = and i1 %to_even, %exact
  %b = and i1 %a, %overflows
  %c = and i1 %b, %converts
  %right = and i1 %c, %rounds_once
  %status = select i1 %right, i32 0, i32 1
  ret i32 %status
}
