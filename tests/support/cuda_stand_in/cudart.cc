// libcudart, as one unit so that it compiles quickly.
#include "cards.h"
#include "kernels.h"
#include "memory.h"
#include "streams.h"
