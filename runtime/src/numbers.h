// Arithmetic that C lacks.

#pragma once

static inline long lesser(long a, long b) { return a < b ? a : b; }

static inline long greater(long a, long b) { return a > b ? a : b; }
