#pragma once

#include <filesystem>
#include <memory>

#include "engine/recipe/op.hpp"

namespace ulp {

/// The ops that a name can stand for: the built-in ones, the user's own, and those that an experiment's file carried.
/// It is a value, so work in flight keeps its ops when the user's files change.
class Catalog {
 public:
  /// With the user's ops as they were last read.
  static Catalog current();

  [[nodiscard]] std::vector<std::string> names() const;
  /// Null if there is none.
  [[nodiscard]] const Op* find(std::string_view name) const;

  /// With an op from an experiment's file, which hides another of that name among the user's.
  [[nodiscard]] Catalog carrying(const std::string& name, const std::string& text) const;
  /// The same carried ops, beside the user's as they were last read.
  [[nodiscard]] Catalog refreshed() const;
  /// The names of the user's ops that a different, carried one hides.
  [[nodiscard]] std::vector<std::string> hiddenOps() const;

  /// Whether the same names stand for the same texts.
  bool operator==(const Catalog& other) const;

 private:
  using Ops = std::map<std::string, std::shared_ptr<const Op>, std::less<>>;
  friend void addOp(const std::string& name, const std::string& text);

  Ops own_;
  Ops carried_;
};

/// An op, held together with the catalog in which formulas find the ops that they call.
class OpHandle {
 public:
  /// These throw if there is no such op.
  OpHandle(const std::string& name, Catalog catalog = Catalog::current());
  OpHandle(const char* name = "softmax") : OpHandle(std::string(name)) {}

  const Op& operator*() const { return *op_; }
  const Op* operator->() const { return op_; }
  [[nodiscard]] const Catalog& catalog() const { return *catalog_; }
  /// Another op of the same catalog.
  [[nodiscard]] OpHandle sibling(const std::string& name) const { return {name, *catalog_}; }

  /// The same op with other inputs.
  [[nodiscard]] OpHandle taking(std::vector<InputInfo> inputs) const;

  bool operator==(const OpHandle& other) const { return op_->name == other->name && *catalog_ == other.catalog(); }

 private:
  std::shared_ptr<const Catalog> catalog_;
  std::shared_ptr<const Op> altered_;
  const Op* op_;
};

/// Adds one of the user's own ops, in place of an earlier one of that name. Built-in names are refused.
void addOp(const std::string& name, const std::string& text);

/// $ULPSCOPE_OPS, or else ulpscope/ops in the user's configuration folder.
std::filesystem::path opFolder();

/// Adds every op file there, and returns one line for each that it could not.
std::vector<std::string> loadOpFolder();

}  // namespace ulp
