use std::str::FromStr;

/// Sizes written as `128x768`.
#[derive(Clone, Debug)]
pub struct Shape(pub Vec<usize>);

impl FromStr for Shape {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let size = |part: &str| match part.trim().parse() {
            Ok(size) if size > 0 => Ok(size),
            _ => Err(format!(
                "`{part}` is not a positive size; write a shape as 128x768"
            )),
        };
        text.split(['x', 'X'])
            .map(size)
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

impl std::fmt::Display for Shape {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let sizes: Vec<_> = self.0.iter().map(usize::to_string).collect();
        f.pad(&sizes.join("x"))
    }
}
