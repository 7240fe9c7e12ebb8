#include "ui/plots/theme.hpp"

#include <QApplication>
#include <QPalette>
#include <QProxyStyle>

namespace ulp::ui {

namespace {

constexpr double usualPoints = 9;
constexpr double largePoints = 12;

QString typeface;

class Style : public QProxyStyle {
 public:
  Style() : QProxyStyle("Fusion") {}

  /// Large type must still fit all the tabs into a projector's width.
  int pixelMetric(PixelMetric metric, const QStyleOption* option, const QWidget* widget) const override {
    return metric == PM_TabBarTabHSpace && isLargeType() ? 10 : QProxyStyle::pixelMetric(metric, option, widget);
  }
};

}  // namespace

void applyTheme(bool dark, bool largeType) {
  const auto pick = [&](QRgb inLight, QRgb inDark) { return QColor(dark ? inDark : inLight); };
  QPalette palette(pick(0xf6f7f9, 0x2e323a), pick(0xf1f2f5, 0x22252b));
  palette.setColor(QPalette::Base, pick(0xffffff, 0x181a1f));
  palette.setColor(QPalette::AlternateBase, pick(0xf6f7f9, 0x1e2127));
  palette.setColor(QPalette::Mid, pick(0xd9dce2, 0x3b404a));
  palette.setColor(QPalette::Highlight, pick(0x2f6fdb, 0x4c8bf0));
  palette.setColor(QPalette::HighlightedText, Qt::white);
  palette.setColor(QPalette::PlaceholderText, pick(0x666e7c, 0x9aa2b1));
  for (const auto role : {QPalette::WindowText, QPalette::Text, QPalette::ButtonText}) {
    palette.setColor(role, pick(0x1c2028, 0xe4e7ec));
    palette.setColor(QPalette::Disabled, role, pick(0x9aa2b1, 0x666e7c));
  }
  QApplication::setStyle(new Style);
  QApplication::setPalette(palette);
  QFont font = QApplication::font();
  font.setFamilies({"Inter", font.family()});
  font.setPointSizeF(largeType ? largePoints : usualPoints);
  QApplication::setFont(font);
}

bool isLargeType() { return QApplication::font().pointSizeF() == largePoints; }
int px(int length) { return isLargeType() ? qRound(length * largePoints / usualPoints) : length; }

bool isDark() { return QApplication::palette().window().color().lightness() < 128; }

QColor runColour(int run) {
  // Okabe and Ito's colours, which stay apart with any colour vision.
  constexpr std::array<QRgb, 6> colours{0xd55e00, 0x0072b2, 0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9};
  return QColor(colours.at(run % colours.size())).lighter(isDark() ? 125 : 100);
}

QColor verdictColour(Verdict verdict) {
  constexpr std::array<QRgb, 4> inLight{0x1a7f45, 0x946200, 0x6f4bc4, 0xc62f35};
  constexpr std::array<QRgb, 4> inDark{0x55c987, 0xe5b144, 0xb399f5, 0xff7a7f};
  return (isDark() ? inDark : inLight).at(static_cast<size_t>(verdict));
}

QColor inkColour() { return QApplication::palette().text().color(); }
QColor faintColour() { return QApplication::palette().placeholderText().color(); }
QColor lineColour() { return QApplication::palette().mid().color(); }

QColor faded(QColor colour, float opacity) {
  colour.setAlphaF(opacity);
  return colour;
}

void useTypeface(const QString& family) { typeface = family; }

QFont plainFont() {
  QFont font = QApplication::font();
  if (!typeface.isEmpty()) font.setFamilies({typeface});
  return font;
}

QFont smallFont() {
  QFont font = plainFont();
  font.setPointSizeF(font.pointSizeF() - 1);
  font.setStyleStrategy(QFont::PreferNoShaping);  // shaping the plots' many short labels would take half of each frame
  return font;
}

QFont boldFont() {
  QFont font = plainFont();
  font.setWeight(QFont::DemiBold);
  return font;
}

QFont numberFont() {
  QFont font = smallFont();
  font.setFamilies({"JetBrains Mono", "monospace"});
  return font;
}

}  // namespace ulp::ui
