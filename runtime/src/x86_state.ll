; Reads and writes the floating-point state of x86-64, for which C has no built-in function.

define void @get_float_state(ptr %state) nounwind {
  %bits = call i256 @llvm.get.fpenv.i256()
  store i256 %bits, ptr %state, align 4
  ret void
}

define void @set_float_state(ptr %state) nounwind {
  %bits = load i256, ptr %state, align 4
  call void @llvm.set.fpenv.i256(i256 %bits)
  ret void
}
