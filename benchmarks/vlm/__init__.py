"""Classification as a multiple-choice question to a vision-language model (Table 10)."""
