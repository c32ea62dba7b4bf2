/* Floats' sums depend on their order, and integers' do not. So a float's significand goes, as an
 * integer, to one of 16 bins that share out the exponents. Each has room for 2^25 of them. */
#pragma once

#include <warpwise/optimizer.h>

enum { SQUARE_BINS = 16, BIN_EXPONENTS = 256 / SQUARE_BINS, FRACTION_BITS = 23 };

/* Subnormal numbers count for nothing. Infinity and NaN count as 2^128, and so give infinity. */
__device__ inline void add_squares(ww_square_sum *sum, float squares)
{
    unsigned bits = __float_as_uint(squares);
    unsigned exponent = bits >> FRACTION_BITS & 0xff;
    unsigned long long significand = (bits & ((1u << FRACTION_BITS) - 1)) | 1u << FRACTION_BITS;
    if (exponent > 0) {
        atomicAdd((unsigned long long *)&sum->bins[exponent / BIN_EXPONENTS],
                  significand << exponent % BIN_EXPONENTS);
    }
}

/* Gives a bin's worth, and empties it. */
__device__ inline float take_squares(ww_square_sum *sum, int bin)
{
    const int bias = 127;
    float worth = ldexpf((float)sum->bins[bin], bin * BIN_EXPONENTS - bias - FRACTION_BITS);
    sum->bins[bin] = 0;
    return worth;
}
