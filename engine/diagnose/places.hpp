#pragma once

#include "engine/diagnose/error_field.hpp"

namespace ulp {

inline constexpr std::array<int64_t, 9> placeModuli{2, 3, 4, 8, 16, 32, 64, 128, 256};

/// What the bad elements' positions on one axis have in common.
struct Place {
  int axis;
  std::optional<int64_t> modulus;
  std::string text;  ///< "rows 4 to 7 modulo 8"
};

/// One for each axis on which they keep to a range or a period.
std::vector<Place> placesOf(const ErrorField& field, const std::stop_token& stop = {});

/// "row", "column", or "index" for an axis before those.
std::string_view nounForAxis(int axis, int rank);

/// A sentence on where the bad elements lie; empty if they lie anywhere.
std::string describePlaces(const ErrorField& field, const Problem& problem, const std::stop_token& stop = {});

}  // namespace ulp
