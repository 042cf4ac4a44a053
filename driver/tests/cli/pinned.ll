; for (i = 0; i < n; i++) for (j = 0; j < m; j++) { *B = x; x = *A; }
define void @pinned(i32 %n, i32 %m, ptr noalias %A, ptr noalias %B) {
entry:
  br label %outer

outer:
  %i = phi i32 [ 0, %entry ], [ %i.next, %outer.latch ]
  %x.outer = phi double [ 0.0, %entry ], [ %x, %outer.latch ]
  %i.runs = icmp slt i32 %i, %n
  br i1 %i.runs, label %inner, label %exit

inner:
  %j = phi i32 [ 0, %outer ], [ %j.next, %inner.latch ]
  %x = phi double [ %x.outer, %outer ], [ %x.next, %inner.latch ]
  %j.runs = icmp slt i32 %j, %m
  br i1 %j.runs, label %body, label %outer.latch

body:
  store double %x, ptr %B
  %x.next = load double, ptr %A
  br label %inner.latch

inner.latch:
  %j.next = add nsw i32 %j, 1
  br label %inner

outer.latch:
  %i.next = add nsw i32 %i, 1
  br label %outer

exit:
  ret void
}
