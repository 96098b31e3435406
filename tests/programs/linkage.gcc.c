int tentative = 9;

int replaced(void) { return 2; }
