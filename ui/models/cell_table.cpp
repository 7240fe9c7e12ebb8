#include "ui/models/cell_table.hpp"

#include "ui/models/strings.hpp"

namespace ulp::ui {
namespace {

constexpr int64_t mostSections = 100'000;  // a header view keeps memory for each

}  // namespace

int CellTable::rowCount(const QModelIndex& parent) const {
  return parent.isValid() || width() == 0 ? 0 : static_cast<int>(std::min(tensor_.size() / width(), mostSections));
}

int CellTable::columnCount(const QModelIndex& parent) const {
  return parent.isValid() ? 0 : static_cast<int>(std::min(width(), mostSections));
}

QVariant CellTable::data(const QModelIndex& index, int role) const {
  if (!index.isValid() || (role != Qt::DisplayRole && role != Qt::EditRole)) return {};
  const int64_t element = index.row() * width() + index.column();
  const double value =
      changes_.contains(element) ? roundTo(tensor_.dtype(), changes_.at(element)) : tensor_.at(element);
  return qt(shortestDecimal(tensor_.dtype(), value));
}

QVariant CellTable::headerData(int section, Qt::Orientation orientation, int role) const {
  if (role != Qt::DisplayRole) return {};
  if (orientation == Qt::Horizontal || tensor_.rank() < 3) return section;
  return qt(joined(unravel(section, {tensor_.shape().begin(), tensor_.shape().end() - 1})));
}

Qt::ItemFlags CellTable::flags(const QModelIndex& index) const {
  return QAbstractTableModel::flags(index).setFlag(Qt::ItemIsEditable, index.isValid());
}

bool CellTable::setData(const QModelIndex& index, const QVariant& value, int role) {
  const std::string word =
      value.toString().trimmed().toLower().replace("true", "1").replace("false", "0").toStdString();
  const auto number = parseNumber(word);
  if (!index.isValid() || role != Qt::EditRole || !number) return false;
  changes_[index.row() * width() + index.column()] = *number;
  emit dataChanged(index, index);
  return true;
}

std::vector<Edit> CellTable::edits() const {
  std::vector<Edit> all;
  for (const auto& [element, value] : changes_)
    all.push_back({Edit::Kind::Cell, unravel(element, tensor_.shape()), value});
  return all;
}

}  // namespace ulp::ui
