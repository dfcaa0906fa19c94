// Preloaded, this stands for a system whose maths library rounds otherwise: each answer is a millionth too small.
#define _GNU_SOURCE
#include <dlfcn.h>

#define SKEW 0.999999
#define DEFINE(type, name, parameters, arguments) \
    type name parameters { return (type)(((type(*) parameters)dlsym(RTLD_NEXT, #name))arguments * SKEW); }
#define ONE(name) DEFINE(double, name, (double x), (x)) DEFINE(float, name##f, (float x), (x))
#define TWO(name) DEFINE(double, name, (double x, double y), (x, y)) DEFINE(float, name##f, (float x, float y), (x, y))

ONE(sin) ONE(cos) ONE(tan) ONE(asin) ONE(acos) ONE(atan) TWO(atan2)
ONE(sinh) ONE(cosh) ONE(tanh) ONE(asinh) ONE(acosh) ONE(atanh)
ONE(exp) ONE(exp2) ONE(expm1) ONE(log) ONE(log2) ONE(log10) ONE(log1p) ONE(cbrt) TWO(pow) TWO(hypot)

void sincos(double x, double *sine, double *cosine) { *sine = sin(x), *cosine = cos(x); }
void sincosf(float x, float *sine, float *cosine) { *sine = sinf(x), *cosine = cosf(x); }
