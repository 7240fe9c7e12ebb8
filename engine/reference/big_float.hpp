#pragma once

#include <mpfr.h>

#include <compare>
#include <string>

namespace ulp {

/// An MPFR number at this thread's default precision, with the functions that `applyScalar` needs.
class BigFloat {
 public:
  BigFloat(double value = 0) { mpfr_init_set_d(value_, value, MPFR_RNDN); }  // NOLINT(google-explicit-constructor)
  BigFloat(const BigFloat& other) { mpfr_init_set(value_, other.value_, MPFR_RNDN); }
  BigFloat& operator=(BigFloat other) {
    mpfr_swap(value_, other.value_);
    return *this;
  }
  ~BigFloat() { mpfr_clear(value_); }

  /// A decimal, or "pi".
  static BigFloat parse(const std::string& text) {
    BigFloat result;
    text == "pi" ? mpfr_const_pi(result.value_, MPFR_RNDN) : mpfr_set_str(result.value_, text.c_str(), 10, MPFR_RNDN);
    return result;
  }

  explicit operator double() const { return mpfr_get_d(value_, MPFR_RNDN); }
  explicit operator long double() const { return mpfr_get_ld(value_, MPFR_RNDN); }

  friend BigFloat operator-(const BigFloat& a) { return of(mpfr_neg, a); }
  friend BigFloat operator+(const BigFloat& a, const BigFloat& b) { return of(mpfr_add, a, b); }
  friend BigFloat operator-(const BigFloat& a, const BigFloat& b) { return of(mpfr_sub, a, b); }
  friend BigFloat operator*(const BigFloat& a, const BigFloat& b) { return of(mpfr_mul, a, b); }
  friend BigFloat operator/(const BigFloat& a, const BigFloat& b) { return of(mpfr_div, a, b); }
  friend bool operator==(const BigFloat& a, const BigFloat& b) { return mpfr_equal_p(a.value_, b.value_) != 0; }
  friend std::partial_ordering operator<=>(const BigFloat& a, const BigFloat& b) {
    if (isnan(a) || isnan(b)) return std::partial_ordering::unordered;
    return mpfr_cmp(a.value_, b.value_) <=> 0;
  }
  friend BigFloat abs(const BigFloat& a) { return of(mpfr_abs, a); }
  friend BigFloat sqrt(const BigFloat& a) { return of(mpfr_sqrt, a); }
  friend BigFloat exp(const BigFloat& a) { return of(mpfr_exp, a); }
  friend BigFloat expm1(const BigFloat& a) { return of(mpfr_expm1, a); }
  friend BigFloat log(const BigFloat& a) { return of(mpfr_log, a); }
  friend BigFloat log1p(const BigFloat& a) { return of(mpfr_log1p, a); }
  friend BigFloat tanh(const BigFloat& a) { return of(mpfr_tanh, a); }
  friend BigFloat erf(const BigFloat& a) { return of(mpfr_erf, a); }
  friend BigFloat erfc(const BigFloat& a) { return of(mpfr_erfc, a); }
  friend BigFloat logb(const BigFloat& a) { return static_cast<double>(mpfr_get_exp(a.value_) - 1); }
  friend BigFloat ldexp(BigFloat a, int exponent) {
    mpfr_mul_2si(a.value_, a.value_, exponent, MPFR_RNDN);
    return a;
  }
  friend bool isnan(const BigFloat& a) { return mpfr_nan_p(a.value_) != 0; }
  friend bool isinf(const BigFloat& a) { return mpfr_inf_p(a.value_) != 0; }
  friend bool isfinite(const BigFloat& a) { return mpfr_number_p(a.value_) != 0; }

 private:
  template <class Operation, class... Operands>
  static BigFloat of(Operation operation, const Operands&... operands) {
    BigFloat result;
    operation(result.value_, operands.value_..., MPFR_RNDN);
    return result;
  }

  mpfr_t value_;
};

}  // namespace ulp
