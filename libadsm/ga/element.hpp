// The types of elements, and their arithmetic, for the host and for kernels.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "libadsm/ga/failure.hpp"

#ifdef __CUDACC__
#define ADSM_GA_ANYWHERE __host__ __device__
#else
#define ADSM_GA_ANYWHERE
#endif

// For a function with hot loops. A sanitizer is not ready when the loader picks among clones.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__) && !defined(__clang__)
#define ADSM_GA_VECTORISED [[gnu::target_clones("avx512f", "avx2", "default"), gnu::flatten]]
#else
#define ADSM_GA_VECTORISED
#endif

namespace adsm::ga {

template <typename Real>
struct Complex {
  Real real, imaginary;

  ADSM_GA_ANYWHERE Complex operator+(Complex other) const {
    return {real + other.real, imaginary + other.imaginary};
  }
  ADSM_GA_ANYWHERE Complex operator*(Complex other) const {
    return {real * other.real - imaginary * other.imaginary, real * other.imaginary + imaginary * other.real};
  }
  // Smith's method, which does not overflow in the squares.
  ADSM_GA_ANYWHERE Complex operator/(Complex other) const {
    const bool mostlyReal = std::fabs(other.real) >= std::fabs(other.imaginary);
    const Real large = mostlyReal ? other.real : other.imaginary;
    const Real ratio = (mostlyReal ? other.imaginary : other.real) / large;
    const Real scale = 1 / (large * (1 + ratio * ratio));
    return mostlyReal ? Complex{(real + imaginary * ratio) * scale, (imaginary - real * ratio) * scale}
                      : Complex{(real * ratio + imaginary) * scale, (imaginary * ratio - real) * scale};
  }
  ADSM_GA_ANYWHERE bool operator==(Complex other) const {
    return real == other.real && imaginary == other.imaginary;
  }
};

template <typename Value>
ADSM_GA_ANYWHERE Value magnitude(Value value) {
  return value < 0 ? -value : value;
}
template <typename Real>
ADSM_GA_ANYWHERE Real magnitude(Complex<Real> value) {
  return std::hypot(value.real, value.imaginary);
}

// Both parts are spelt out: nvcc 13.0 may leave the second undefined in `Value{real}`.
template <typename Value, typename Real>
ADSM_GA_ANYWHERE Value fromReal(Real real) {
  if constexpr (std::is_arithmetic_v<Value>) {
    return static_cast<Value>(real);
  } else {
    return {static_cast<decltype(Value::real)>(real), 0};
  }
}

// What orders elements: complex ones go by their magnitude.
template <typename Value>
ADSM_GA_ANYWHERE Value keyOf(Value value) {
  return value;
}
template <typename Real>
ADSM_GA_ANYWHERE Real keyOf(Complex<Real> value) {
  return magnitude(value);
}

enum class Type : std::uint8_t { int32, int64, float32, float64, complex64, complex128, opaque };

// Calls visit(a zero of that type).
template <typename Visit>
decltype(auto) withType(Type type, const Visit& visit) {
  switch (type) {
    case Type::int32: return visit(0);
    case Type::int64: return visit(0L);
    case Type::float32: return visit(0.0F);
    case Type::float64: return visit(0.0);
    case Type::complex64: return visit(Complex<float>{});
    case Type::complex128: return visit(Complex<double>{});
    case Type::opaque: break;
  }
  fail("there is no arithmetic on a registered type");
}

// A value of any of the types.
class Scalar {
 public:
  Scalar() = default;
  template <typename Value>
  static Scalar of(Value value) {
    Scalar scalar;
    std::memcpy(scalar.bytes_, &value, sizeof value);
    return scalar;
  }
  static Scalar at(const void* pointer, Type type) {
    return withType(type, [=](auto value) {
      std::memcpy(&value, required(pointer, "the pointer to the value"), sizeof value);
      return of(value);
    });
  }
  static Scalar number(double value, Type type) {
    return withType(type, [=](auto zero) { return of(fromReal<decltype(zero)>(value)); });
  }

  template <typename Value>
  Value as() const {
    Value value;
    std::memcpy(&value, bytes_, sizeof value);
    return value;
  }
  bool isAllZeroBits() const { return std::memcmp(bytes_, Scalar().bytes_, sizeof bytes_) == 0; }
  bool isZero(Type type) const {
    return withType(type, [this](auto zero) { return as<decltype(zero)>() == zero; });
  }

 private:
  alignas(double) std::byte bytes_[sizeof(Complex<double>)]{};
};

}  // namespace adsm::ga
