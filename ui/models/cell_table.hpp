#pragma once

#include <QAbstractTableModel>
#include <map>

#include "engine/experiment/input.hpp"

namespace ulp::ui {

/// A tensor as an editable grid: its last axis across, all others down. Changes are gathered as edits.
class CellTable : public QAbstractTableModel {
 public:
  explicit CellTable(Tensor tensor) : tensor_(std::move(tensor)) {}

  [[nodiscard]] int rowCount(const QModelIndex& parent) const override;
  [[nodiscard]] int columnCount(const QModelIndex& parent) const override;
  [[nodiscard]] QVariant data(const QModelIndex& index, int role) const override;
  [[nodiscard]] QVariant headerData(int section, Qt::Orientation orientation, int role) const override;
  [[nodiscard]] Qt::ItemFlags flags(const QModelIndex& index) const override;
  bool setData(const QModelIndex& index, const QVariant& value, int role) override;

  [[nodiscard]] std::vector<Edit> edits() const;

 private:
  [[nodiscard]] int64_t width() const { return aligned(tensor_.shape(), 1).back(); }

  Tensor tensor_;
  std::map<int64_t, double> changes_;
};

}  // namespace ulp::ui
