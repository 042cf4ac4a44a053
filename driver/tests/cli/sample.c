void report(double);

void multiply(int n, double C[n][n], double A[n][n], double B[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++)
        C[i][j] += A[i][k] * B[k][j];
}

void show(int n, double grid[n][n]) {
  for (int row = 0; row < n; row++)
    for (int column = 0; column < n; column++)
      report(grid[row][column]);
}

double total(int n, double grid[n][n]) {
  double sum = 0;
  for (int row = 0; row < n; row++)
    for (int column = 0; column < n; column++)
      sum += grid[row][column];
  return sum;
}

void smooth(int n, float grid[n][n]) {
  for (int row = 1; row < n; row++)
    for (int column = 1; column < n; column++)
      grid[row][column] = (grid[row - 1][column] + grid[row][column - 1]) / 3;
}

void clear(int n, double *line) {
  for (int i = 0; i < n; i++)
    line[i] = i;
}
