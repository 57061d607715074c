from .backtesting import backtest as backtest
from .comparison import Backtest as Backtest
from .crossval import Validation as Validation
from .crossval import compare as compare
from .crossval import cross_validate as cross_validate
from .crossval import hold_out as hold_out
from .equity import EquityAudit as EquityAudit
from .equity import equity_audit as equity_audit
