; Reads and writes the state of an x86-64 processor, for which C has no built-in function.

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

; These two are machine code, as flang cannot assemble inline code.

; endbr64; push rbx; mov eax, edi; xor ecx, ecx; cpuid; store eax, ebx, ecx and edx at rsi; pop rbx; ret
define void @read_identity(i32 %leaf, ptr %registers) naked noinline nounwind optnone
    prologue [24 x i8] c"\F3\0F\1E\FA\53\89\F8\31\C9\0F\A2\89\06\89\5E\04\89\4E\08\89\56\0C\5B\C3" {
  unreachable
}

; endbr64; xor ecx, ecx; xgetbv; ret
define i32 @read_saved_registers() naked noinline nounwind optnone prologue [10 x i8] c"\F3\0F\1E\FA\31\C9\0F\01\D0\C3" {
  unreachable
}
