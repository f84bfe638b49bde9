# The result has the last epoch's weights. The run can still be resumed.
{}
