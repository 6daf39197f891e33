//! The shapes that the charts are drawn with.

/// A whole image, on white.
pub fn image(width: f64, height: f64, shapes: &[String]) -> String {
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" \
         viewBox=\"0 0 {width} {height}\" font-family=\"sans-serif\" font-size=\"13\" fill=\"#222\">\n\
         {}\n{}\n</svg>\n",
        rectangle(0.0, 0.0, width, height, "#fff"),
        shapes.join("\n")
    )
}

pub fn rectangle(x: f64, y: f64, width: f64, height: f64, colour: &str) -> String {
    format!(r#"<rect x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height}" fill="{colour}"/>"#)
}

pub fn text(x: f64, y: f64, anchor: &str, words: &str) -> String {
    format!(r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{words}</text>"#)
}

pub fn dot(x: f64, y: f64, colour: &str) -> String {
    format!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="3" fill="{colour}"/>"#)
}

/// A line through the points. `dashes` is a `stroke-dasharray`.
pub fn line(points: &[(f64, f64)], colour: &str, dashes: &str) -> String {
    let points: Vec<_> = points
        .iter()
        .map(|(x, y)| format!("{x:.1},{y:.1}"))
        .collect();
    format!(
        r#"<polyline points="{}" fill="none" stroke="{colour}" stroke-width="2" stroke-dasharray="{dashes}"/>"#,
        points.join(" ")
    )
}
