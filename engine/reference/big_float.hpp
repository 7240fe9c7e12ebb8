#pragma once

#include <mpfr.h>

#include <array>
#include <compare>
#include <string>
#include <vector>

namespace ulp {

/// An MPFR number at this thread's default precision, with the functions that `applyScalar` needs.
class BigFloat {
 public:
  BigFloat(double value = 0) : BigFloat(mpfr_get_default_prec(), nullptr) {  // NOLINT(google-explicit-constructor)
    mpfr_set_d(value_, value, MPFR_RNDN);
  }
  BigFloat(const BigFloat& other) : BigFloat(mpfr_get_prec(other.value_), nullptr) { *this = other; }
  BigFloat& operator=(const BigFloat& other) {  // NOLINT(bugprone-unhandled-self-assignment): MPFR allows it
    mpfr_set(value_, other.value_, MPFR_RNDN);
    return *this;
  }

  static void setPrecision(mpfr_prec_t bits) {
    // MPFR keeps constants for each thread, and does not free them when it ends.
    struct Caches {
      ~Caches() { mpfr_free_cache2(MPFR_FREE_LOCAL_CACHE); }
    };
    thread_local const Caches caches;
    mpfr_set_default_prec(bits);
    mpfr_set_emin(mpfr_get_emin_min());
    mpfr_set_emax(mpfr_get_emax_max());
  }

  /// A decimal, or "pi".
  static BigFloat parse(const std::string& text) {
    BigFloat result;
    text == "pi" ? mpfr_const_pi(result.value_, MPFR_RNDN) : mpfr_set_str(result.value_, text.c_str(), 10, MPFR_RNDN);
    return result;
  }

  [[nodiscard]] mpfr_ptr raw() { return value_; }
  [[nodiscard]] mpfr_srcptr raw() const { return value_; }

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
  friend BigFloat atan(const BigFloat& a) { return of(mpfr_atan, a); }
  friend BigFloat sinh(const BigFloat& a) { return of(mpfr_sinh, a); }
  friend BigFloat cosh(const BigFloat& a) { return of(mpfr_cosh, a); }
  friend BigFloat log2(const BigFloat& a) { return of(mpfr_log2, a); }
  friend BigFloat exp2(const BigFloat& a) { return of(mpfr_exp2, a); }
  friend BigFloat floor(const BigFloat& a) { return of(mpfr_rint_floor, a); }
  friend BigFloat sin(const BigFloat& a) { return of(mpfr_sin, a); }
  friend BigFloat cos(const BigFloat& a) { return of(mpfr_cos, a); }
  friend BigFloat tan(const BigFloat& a) { return of(mpfr_tan, a); }
  friend BigFloat erf(const BigFloat& a) { return of(mpfr_erf, a); }
  friend BigFloat erfc(const BigFloat& a) { return of(mpfr_erfc, a); }
  friend BigFloat fma(const BigFloat& a, const BigFloat& b, const BigFloat& c) { return of(mpfr_fma, a, b, c); }
  friend BigFloat logb(const BigFloat& a) { return static_cast<double>(mpfr_get_exp(a.value_) - 1); }
  friend BigFloat ldexp(BigFloat a, int exponent) {
    mpfr_mul_2si(a.value_, a.value_, exponent, MPFR_RNDN);
    return a;
  }
  friend BigFloat rint(const BigFloat& a) { return of(mpfr_rint, a); }
  friend bool isnan(const BigFloat& a) { return mpfr_nan_p(a.value_) != 0; }
  friend bool isinf(const BigFloat& a) { return mpfr_inf_p(a.value_) != 0; }
  friend bool isfinite(const BigFloat& a) { return mpfr_number_p(a.value_) != 0; }

 private:
  BigFloat(mpfr_prec_t bits, std::nullptr_t /*unset*/) {
    if (const size_t limbs = (bits - 1) / GMP_NUMB_BITS + 1; limbs > few_.size()) many_.resize(limbs);
    mpfr_custom_init_set(value_, MPFR_NAN_KIND, 0, bits, many_.empty() ? few_.data() : many_.data());
  }

  template <class Operation, class... Operands>
  static BigFloat of(Operation operation, const BigFloat& first, const Operands&... others) {
    BigFloat result(mpfr_get_prec(first.value_), nullptr);
    operation(result.value_, first.value_, others.value_..., MPFR_RNDN);
    return result;
  }

  mpfr_t value_;
  std::array<mp_limb_t, 4> few_;  // allocating would take longer than the arithmetic
  std::vector<mp_limb_t> many_;
};

}  // namespace ulp
