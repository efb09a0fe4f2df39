/* Fortran's types in C, as wide as they are in Debian's Global Arrays. */
#ifndef ADSM_TYPESF2C_H
#define ADSM_TYPESF2C_H

#define FATR /* the calling convention of functions that Fortran calls */

typedef long Integer, Logical, logical, intp;
typedef float Real;
typedef double DoublePrecision;
typedef struct {
  float real, imag;
} SingleComplex;
typedef struct {
  double real, imag;
} DoubleComplex;

#endif
