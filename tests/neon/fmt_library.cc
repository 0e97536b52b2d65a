// Stands in for libfmt, which the cross toolchain lacks. Compiling it once is far quicker than in every file.
#define FMT_HEADER_ONLY
#include <fmt/format.h>
