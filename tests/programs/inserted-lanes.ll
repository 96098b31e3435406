; Lanes are inserted one by one, some twice and some not at all, and read from the middle of the chain too.

define i32 @main() {
  %m = alloca <64 x i16>
  store volatile <64 x i16> <i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000, i16 1000>, ptr %m
  %v0 = load volatile <64 x i16>, ptr %m
  %v1 = insertelement <64 x i16> %v0, i16 1, i32 0
  %v2 = insertelement <64 x i16> %v1, i16 2, i32 1
  %v3 = insertelement <64 x i16> %v2, i16 3, i32 2
  %v4 = insertelement <64 x i16> %v3, i16 4, i32 3
  %v5 = insertelement <64 x i16> %v4, i16 5, i32 4
  %v6 = insertelement <64 x i16> %v5, i16 6, i32 5
  %v7 = insertelement <64 x i16> %v6, i16 7, i32 6
  %v8 = insertelement <64 x i16> %v7, i16 8, i32 7
  %v9 = insertelement <64 x i16> %v8, i16 9, i32 8
  %v10 = insertelement <64 x i16> %v9, i16 10, i32 9
  %v11 = insertelement <64 x i16> %v10, i16 11, i32 10
  %v12 = insertelement <64 x i16> %v11, i16 12, i32 11
  %v13 = insertelement <64 x i16> %v12, i16 13, i32 12
  %v14 = insertelement <64 x i16> %v13, i16 14, i32 13
  %v15 = insertelement <64 x i16> %v14, i16 15, i32 14
  %v16 = insertelement <64 x i16> %v15, i16 16, i32 15
  %v17 = insertelement <64 x i16> %v16, i16 17, i32 16
  %v18 = insertelement <64 x i16> %v17, i16 18, i32 17
  %v19 = insertelement <64 x i16> %v18, i16 19, i32 18
  %v20 = insertelement <64 x i16> %v19, i16 20, i32 19
  %v21 = insertelement <64 x i16> %v20, i16 21, i32 20
  %v22 = insertelement <64 x i16> %v21, i16 22, i32 21
  %v23 = insertelement <64 x i16> %v22, i16 23, i32 22
  %v24 = insertelement <64 x i16> %v23, i16 24, i32 23
  %v25 = insertelement <64 x i16> %v24, i16 25, i32 24
  %v26 = insertelement <64 x i16> %v25, i16 26, i32 25
  %v27 = insertelement <64 x i16> %v26, i16 27, i32 26
  %v28 = insertelement <64 x i16> %v27, i16 28, i32 27
  %v29 = insertelement <64 x i16> %v28, i16 29, i32 28
  %v30 = insertelement <64 x i16> %v29, i16 30, i32 29
  %v31 = insertelement <64 x i16> %v30, i16 31, i32 30
  %v32 = insertelement <64 x i16> %v31, i16 32, i32 31
  %v33 = insertelement <64 x i16> %v32, i16 33, i32 32
  %v34 = insertelement <64 x i16> %v33, i16 34, i32 33
  %v35 = insertelement <64 x i16> %v34, i16 35, i32 34
  %v36 = insertelement <64 x i16> %v35, i16 36, i32 35
  %v37 = insertelement <64 x i16> %v36, i16 37, i32 36
  %v38 = insertelement <64 x i16> %v37, i16 38, i32 0
  %v39 = insertelement <64 x i16> %v38, i16 39, i32 1
  %v40 = insertelement <64 x i16> %v39, i16 40, i32 2
  %middle = extractelement <64 x i16> %v36, i32 0
  %sum = call i16 @llvm.vector.reduce.add.v64i16(<64 x i16> %v40)
  %total = add i16 %sum, %middle
  %wrong = icmp ne i16 %total, 27815
  %status = zext i1 %wrong to i32
  ret i32 %status
}

declare i16 @llvm.vector.reduce.add.v64i16(<64 x i16>)
