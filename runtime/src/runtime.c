// The whole runtime as one unit, so that its parts inline into each other.

#include "caller.c"
#include "dispatch.c"
#include "doacross.c"
#include "errors.c"
#include "pool.c"
#include "processor.c"
#include "profile.c"
#include "scratch.c"
#include "share.c"
#include "spans.c"
#include "team.c"
#include "verify.c"
// It sorts as `spans.c` does.
#include "delay.c"
