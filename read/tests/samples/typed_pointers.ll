; The syntax of LLVM 14.
target triple = "riscv64-unknown-linux-gnu"

%struct.node = type { %struct.node*, void (%struct.node, [2 x %struct.node]*)*, %struct.file* }
%struct.file = type opaque

@text = private constant [3 x i8] c"hi\00"
@head = global %struct.node { %struct.node* @head, void (%struct.node, [2 x %struct.node]*)* null, %struct.file* @stream }
@stream = external global %struct.file
@renamed = alias void (), bitcast (i32 (i32)* @walk to void ()*)

declare i32 @puts(...)
declare void @llvm.dbg.value(metadata, metadata, metadata)

define i32 @walk(i32 %0) {
  call void @llvm.dbg.value(metadata i32 %0, metadata !0, metadata !DIExpression())
  %2 = getelementptr inbounds %struct.node, %struct.node* @head, i64 0, i32 0
  %3 = bitcast %struct.node** %2 to i8*
  call void @llvm.memcpy.p0i8.p0i8.i64(i8* %3, i8* getelementptr ([3 x i8], [3 x i8]* @text, i64 0, i64 0), i64 2, i1 false)
  %4 = call i32 bitcast (i32 (...)* @puts to i32 (i8*)*)(i8* %3)
  callbr void asm sideeffect "beqz $0, ${1:l}", "r,X"(i32 %4, i8* blockaddress(@walk, %6)) to label %5 [label %6]
5:
  br label %6
6:
  ret i32 select (i1 icmp eq (%struct.file* @stream, %struct.file* null), i32 1, i32 zext (i8 ptrtoint (%struct.node* @head to i8) to i32))
}

!0 = !{}
