#include "ui/models/view.hpp"

#include <QJsonArray>
#include <QJsonDocument>
#include <QJsonObject>

namespace ulp::ui {

std::optional<View> View::parse(const std::string& json) {
  const QJsonObject saved = QJsonDocument::fromJson(QByteArray::fromStdString(json)).object();
  if (saved.isEmpty()) return std::nullopt;
  View view{
      saved["tab"].toString().toStdString(), {}, saved["controls"].toObject().toVariantMap(), saved["text"].toString()};
  Focus& focus = view.focus;
  for (const auto& place : saved["element"].toArray()) focus.element.push_back(place.toInteger());
  focus.run = std::max(saved["run"].toInt(), 0);
  focus.output = std::max(saved["output"].toInt(), 0);
  focus.rowAxis = saved["row_axis"].toInt(-1);
  focus.columnAxis = saved["column_axis"].toInt(-1);
  focus.exposure = std::clamp(saved["exposure"].toInt(), 0, Focus::mostExposure);
  if (saved["log_colours"].isBool()) focus.logColours = saved["log_colours"].toBool();
  const QJsonValue range = saved["colour_range"];
  if (range[0].toDouble() < range[1].toDouble()) focus.colourRange = Stretch{range[0].toDouble(), range[1].toDouble()};
  const QJsonValue zoom = saved["zoom"];
  const QRectF part =
      focus.zoom & QRectF(zoom[0].toDouble(), zoom[1].toDouble(), zoom[2].toDouble(), zoom[3].toDouble());
  if (part.isValid()) focus.zoom = part;
  return view;
}

std::string View::json() const {
  QJsonArray element;
  for (const qint64 place : focus.element) element << place;
  QJsonObject saved{{"tab", QString::fromStdString(tab)},
                    {"controls", QJsonObject::fromVariantMap(controls)},
                    {"element", element},
                    {"run", focus.run},
                    {"output", focus.output},
                    {"row_axis", focus.rowAxis},
                    {"column_axis", focus.columnAxis},
                    {"exposure", focus.exposure},
                    {"zoom", QJsonArray{focus.zoom.x(), focus.zoom.y(), focus.zoom.width(), focus.zoom.height()}}};
  if (focus.logColours) saved["log_colours"] = *focus.logColours;
  if (focus.colourRange) saved["colour_range"] = QJsonArray{focus.colourRange->low, focus.colourRange->high};
  if (!text.isEmpty()) saved["text"] = text;
  return QJsonDocument(saved).toJson(QJsonDocument::Compact).toStdString();
}

}  // namespace ulp::ui
