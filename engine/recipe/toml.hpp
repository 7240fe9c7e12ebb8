#pragma once

#include <toml++/toml.h>

#include "engine/tensor/text.hpp"

namespace ulp {

// Reads op files, lessons and experiments. People write these, so a slip gets a message with its line.

inline toml::table parseToml(std::string_view text) {
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    throw Error("line {}: {}", error.source().begin.line, error.description());
  }
}

template <class T>
T valueOf(const toml::node& node, std::string_view key) {
  if (const auto value = node.value<T>()) return *value;
  throw Error("line {}: '{}' has a value of the wrong kind", node.source().begin.line, excerpt(key));
}

template <class T>
T valueAt(const toml::table& table, std::string_view key, const T& fallback = {}) {
  return table.contains(key) ? valueOf<T>(*table.get(key), key) : fallback;
}

inline std::string textAt(const toml::table& table, std::string_view key, const std::string& fallback = {}) {
  return valueAt(table, key, fallback);
}

inline const toml::table& tableOf(const toml::node& node, std::string_view key) {
  if (!node.is_table()) throw Error("line {}: '{}' must be a table", node.source().begin.line, excerpt(key));
  return *node.as_table();
}

/// These are empty if there is no such key.
inline const toml::table& tableAt(const toml::table& table, std::string_view key) {
  static const toml::table none;
  return table.contains(key) ? tableOf(*table.get(key), key) : none;
}

inline const toml::array& arrayAt(const toml::table& table, std::string_view key) {
  static const toml::array none;
  const toml::node* node = table.get(key);
  if (node != nullptr && !node->is_array()) throw Error("line {}: '{}' must be a list", node->source().begin.line, key);
  return node == nullptr ? none : *node->as_array();
}

template <class T>
std::vector<T> listAt(const toml::table& table, std::string_view key) {
  std::vector<T> list;
  for (const toml::node& item : arrayAt(table, key)) list.push_back(valueOf<T>(item, key));
  return list;
}

/// A misspelt key would otherwise be ignored in silence.
inline const toml::table& withKeys(const toml::table& table, std::initializer_list<std::string_view> keys) {
  for (const auto& [key, value] : table) {
    if (!std::ranges::contains(keys, key.str()))
      throw Error("line {}: unknown key '{}'; choose from {}", key.source().begin.line, excerpt(key.str()),
                  joined(keys));
  }
  return table;
}

}  // namespace ulp
