/* MA's types. */
#ifndef ADSM_MATYPES_H
#define ADSM_MATYPES_H

#include "typesf2c.h"

typedef long Boolean, MA_AccessIndex;
typedef char* Pointer;
typedef long double MA_LongDouble;
typedef struct {
  float parts[2];
} MA_SingleComplex;
typedef struct {
  double parts[2];
} MA_DoubleComplex;
typedef struct {
  double parts[4];
} MA_LongDoubleComplex;

#endif
