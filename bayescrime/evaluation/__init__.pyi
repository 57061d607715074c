from .backtesting import backtest as backtest
from .comparison import Backtest as Backtest
from .equity import EquityAudit as EquityAudit
from .equity import equity_audit as equity_audit
